"""The table and the plot of docs/performance.md."""

import re
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

PAGE = Path("docs/performance.md")
MARKED = re.compile(r"(?s)(<!-- make bench -->\n).*?(<!-- end -->)")


class Row(NamedTuple):
    workload: str
    engine: str
    setting: str
    speed: float  # sentences a second
    ratio: float | None  # Foveate's speed over this peer's
    bleu: float | None
    peak_mb: float


def table(rows):
    lines = [
        "| Workload | Engine | Sentences/s | Foveate's ratio | sacreBLEU | Peak MB |",
        "| --- " * 6 + "|",
    ]
    for previous, row in zip([None, *rows], rows, strict=False):
        workload = "" if previous and previous.workload == row.workload else row.workload
        ratio, bleu = ("" if each is None else f"{each:.2f}" for each in (row.ratio, row.bleu))
        cells = (
            workload,
            f"{row.engine}, {row.setting}",
            f"{row.speed:.1f}",
            ratio and f"**{ratio}**",
            bleu,
        )
        lines.append(f"| {' | '.join(cells)} | {row.peak_mb:.0f} |")
    return "\n".join(lines) + "\n"


def write(rows):
    PAGE.write_text(MARKED.sub(lambda found: found[1] + table(rows) + found[2], PAGE.read_text()))
    peers = [row for row in rows if row.engine.startswith("CTranslate2")]
    figure = Figure(figsize=(9, 0.9 + 0.4 * len(peers)), layout="constrained")
    axes = figure.subplots()
    names = [row.workload + row.engine.partition("int8")[2] for row in peers]
    axes.bar_label(axes.barh(names, [row.ratio for row in peers]), fmt="%.2fx", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xlabel="Foveate's speed through gRPC, over that of CTranslate2 int8")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    figure.savefig(PAGE.with_suffix(".png"))
