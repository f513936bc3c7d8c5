"""Load-test a model: at fixed concurrency, at a Poisson rate, or up to a latency target."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foveate.client import AsyncClient, Client
from foveate.commands import add_connection_flags, connection, positive

if TYPE_CHECKING:
    from foveate.load.measures import Result
    from foveate.load.workload import Workload

EXTRAS = "plot"
THRESHOLD_MISSED = 3
HEADER = (
    f"{'load':>14}{'calls':>8}{'calls/s':>9}{'items/s':>9}"
    f"{'p50 ms':>9}{'p90 ms':>9}{'p99 ms':>9}{'max ms':>9}{'lag ms':>8}  errors"
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="NAME", help="see `foveate models`")
    add_connection_flags(parser, timeout=10, retries=0)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--concurrency",
        type=positive,
        nargs="+",
        metavar="N",
        help="callers in a closed loop (default: 8)",
    )
    mode.add_argument(
        "--rate", type=above_zero, nargs="+", metavar="R", help="calls/s in an open loop"
    )
    mode.add_argument("--search", action="store_true", help="for the highest rate within --max-p99")
    parser.add_argument("--seconds", type=above_zero, default=10, help="of each run (default: 10)")
    parser.add_argument("--warmup", type=float, default=2, help="seconds before each (default: 2)")
    parser.add_argument("--processes", type=positive, default=1, metavar="N", help="default: 1")
    parser.add_argument("--file", type=Path, help="a text a line, an image, or a folder of either")
    parser.add_argument("--batch", type=positive, default=1, metavar="N", help="inputs in a call")
    parser.add_argument(
        "--option",
        type=option,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="of each call",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the results")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="latency against throughput")
    limits = parser.add_argument_group(
        f"thresholds; missing one gives exit status {THRESHOLD_MISSED}"
    )
    limits.add_argument("--max-p99", type=above_zero, metavar="MS")
    limits.add_argument(
        "--max-error-rate", type=float, default=0, metavar="SHARE", help="default: 0"
    )
    limits.add_argument("--min-throughput", type=above_zero, metavar="CALLS/S")


def above_zero(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise ValueError(text)
    return float(text)


def option(text: str) -> tuple[str, Any]:
    key, value = text.split("=", 1)
    try:
        return key, json.loads(value)
    except json.JSONDecodeError:
        return key, value  # a string needs no quotes


def run(args: Namespace) -> None:
    from foveate.load.driver import Plan, drive
    from foveate.load.measures import Targets, highest_rate, measure

    if args.search and not args.max_p99:
        raise ValueError("--search needs a target: give --max-p99")
    if args.plot:  # before the test, not after it
        from foveate.load.plot import draw
    workload, results, best = _workload(args), [], None
    targets = Targets(args.max_p99, args.max_error_rate, args.min_throughput)

    def test(concurrency: int | None = None, rate: float | None = None) -> Result:
        plan = Plan(
            concurrency=concurrency, rate=rate, seconds=args.seconds, warmup=max(0, args.warmup)
        )
        result = measure(plan, drive(plan, workload, connection(args), args.processes), args.batch)
        results.append(result)
        print(_row(result), flush=True)
        return result

    print(HEADER, flush=True)
    if args.search:
        within = Targets(args.max_p99, args.max_error_rate, None)
        first = max(1, test(concurrency=8).calls_per_second)
        best = highest_rate(lambda rate: not within.missed_by(test(rate=rate)), first)
        found = [each for each in results if best and each.rate == best]
        misses = targets.missed_by(found[-1]) if found else ["no rate met the target"]
        print(f"The highest rate within the target is {best or 0:.1f} calls a second.")
    else:
        runs = [{"rate": r} for r in args.rate or ()] or [
            {"concurrency": n} for n in args.concurrency or [8]
        ]
        misses = [miss for each in runs for miss in targets.missed_by(test(**each))]
    if args.json:
        report = {"model": args.model, "runs": [*map(asdict, results)], "highest_rate": best}
        args.json.write_text(json.dumps(report | {"missed": misses}, indent=2) + "\n", "utf-8")
    if args.plot:
        draw(results, args.model, args.plot)
    if any((each.lag_p99_ms or 0) > max(10, (each.p99_ms or 0) / 10) for each in results):
        print("The tester lagged, and that counts as latency; try --processes.", file=sys.stderr)
    if misses:
        print(f"Missed: {'; '.join(misses)}", file=sys.stderr)
        sys.exit(THRESHOLD_MISSED)


def _workload(args: Namespace) -> Workload:
    """One call is tried first, so that a mistake is named and not counted."""
    import asyncio

    from foveate.load.workload import Workload, read_contents

    with Client(**connection(args)) as client:
        models = {each.name: each for each in client.list_models()}
    if (model := models.get(args.model)) is None:
        raise ValueError(f"no model is named {args.model!r}; the server has {', '.join(models)}")
    workload = Workload(model, read_contents(model, args.file), args.batch, dict(args.option))

    async def try_one() -> None:
        async with AsyncClient(**connection(args)) as client:
            await workload.call(client, 0)

    try:
        asyncio.run(try_one())
    except TypeError as error:
        raise ValueError(f"an --option has the wrong type: {error}") from error
    return workload


def _row(result: Result) -> str:
    load = f"{result.rate:.1f} a second" if result.rate else f"{result.concurrency} callers"
    times = (result.p50_ms, result.p90_ms, result.p99_ms, result.max_ms)
    errors = (
        f"{each.count} {code} ({each.median_ms:.0f} ms)" for code, each in result.errors.items()
    )
    return (
        f"{load:>14}{result.calls:8}{result.calls_per_second:9.1f}{result.items_per_second:9.1f}"
        + "".join(f"{'-':>9}" if each is None else f"{each:9.1f}" for each in times)
        + f"{result.lag_p99_ms or 0:8.1f}  {', '.join(errors) or 'none'}"
    )
