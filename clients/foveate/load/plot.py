"""Latency against throughput, with a point for each run."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from foveate.load.measures import Result


def draw(results: Sequence[Result], title: str, path: Path) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    panel = figure.subplots()
    runs = [each for each in results if each.p99_ms is not None]
    runs.sort(key=lambda each: each.rate or each.concurrency or 0)
    for name in ("p50", "p90", "p99"):
        latencies = [getattr(each, f"{name}_ms") for each in runs]
        panel.plot([each.calls_per_second for each in runs], latencies, "o-", label=name)
    panel.set(xlabel="successful calls a second", ylabel="latency (ms)", yscale="log")
    panel.set_title(title, parse_math=False)
    panel.grid(alpha=0.3)
    panel.legend()
    figure.savefig(path, dpi=120)
