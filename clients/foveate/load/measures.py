"""What a load test found, and the search for the highest rate that meets a target."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from foveate.load.driver import Plan, Recording

TIMED = ("OK", "DEADLINE_EXCEEDED")  # to leave out calls that timed out would hide the slowest
MOST_TRIES = 16
CLOSE_ENOUGH = 1.07  # the ratio of a rate that failed to one that passed


@dataclass(frozen=True)
class Failures:
    count: int
    median_ms: float | None


@dataclass(frozen=True, kw_only=True)
class Result:
    concurrency: int | None
    rate: float | None
    calls: int
    calls_per_second: float  # that succeeded
    items_per_second: float
    p50_ms: float | None  # None: no call was answered
    p90_ms: float | None
    p99_ms: float | None
    max_ms: float | None
    error_rate: float
    errors: dict[str, Failures]  # by status code
    lag_p99_ms: float | None  # the tester's own


@dataclass(frozen=True)
class Targets:
    p99_ms: float | None
    error_rate: float
    calls_per_second: float | None

    def missed_by(self, result: Result) -> list[str]:
        if result.p99_ms is None:
            return ["no call was answered"]
        misses = []
        if self.p99_ms is not None and result.p99_ms > self.p99_ms:
            misses.append(f"p99 is {result.p99_ms:.0f} ms, above {self.p99_ms:g}")
        if result.error_rate > self.error_rate:
            misses.append(f"{result.error_rate:.2%} of calls failed, above {self.error_rate:.2%}")
        if result.calls_per_second < (self.calls_per_second or 0):
            misses.append(
                f"{result.calls_per_second:.1f} calls a second, below {self.calls_per_second}"
            )
        return misses


def measure(plan: Plan, recording: Recording, batch: int) -> Result:
    """Latency is of the calls due within the measured time; throughput, of those ended in it."""
    measured = [each for each in recording.samples if each.due >= 0]
    latencies = sorted(each.latency for each in measured if each.code in TIMED)
    ends = (each.due + each.latency for each in recording.samples if each.code == "OK")
    throughput = sum(0 <= end <= plan.seconds for end in ends) / plan.seconds
    failed = sorted(
        (each for each in measured if each.code != "OK"), key=attrgetter("code", "latency")
    )
    by_code = {
        code: [e.latency for e in group] for code, group in groupby(failed, attrgetter("code"))
    }
    return Result(
        concurrency=plan.concurrency,
        rate=plan.rate,
        calls=len(measured),
        calls_per_second=throughput,
        items_per_second=throughput * batch,
        p50_ms=_quantile_ms(latencies, 0.5),
        p90_ms=_quantile_ms(latencies, 0.9),
        p99_ms=_quantile_ms(latencies, 0.99),
        max_ms=_quantile_ms(latencies, 1),
        error_rate=len(failed) / max(1, len(measured)),
        errors={
            code: Failures(len(each), _quantile_ms(each, 0.5)) for code, each in by_code.items()
        },
        lag_p99_ms=_quantile_ms(sorted(recording.lags), 0.99),
    )


def highest_rate(passes: Callable[[float], bool], first: float) -> float | None:
    """Doubles or halves the rate until the answer changes, then bisects."""
    passed, failed, rate = 0.0, math.inf, first
    for _ in range(MOST_TRIES):
        passed, failed = (rate, failed) if passes(rate) else (passed, rate)
        if failed <= passed * CLOSE_ENOUGH or failed < first / 16:
            break
        rate = 2 * passed if failed == math.inf else (passed + failed) / 2
    return passed or None


def _quantile_ms(ordered: Sequence[float], share: float) -> float | None:
    return round(1000 * ordered[math.ceil(share * len(ordered)) - 1], 2) if ordered else None
