"""A run's history as a picture."""

from pathlib import Path

from matplotlib.figure import Figure

History = dict[str, list[tuple[int, float]]]  # "group/measure" -> (step, value)


def draw_curves(history: History, path: Path) -> None:
    """A panel for each measure, with a line for each group that has it."""
    measures = list(dict.fromkeys(name.partition("/")[2] for name in history))
    figure = Figure(figsize=(4 * len(measures), 3.2), layout="constrained")
    panels = dict(zip(measures, figure.subplots(1, len(measures), squeeze=False)[0], strict=True))
    for name, points in history.items():
        group, _, measure = name.partition("/")
        marker = "o" if group == "validation" else None
        panels[measure].plot(*zip(*points, strict=True), label=group, marker=marker, markersize=3)
    for measure, panel in panels.items():
        panel.set(title=measure.replace("_", " "), xlabel="step")
        panel.grid(alpha=0.3)
        panel.legend()
    figure.savefig(path, format="png", dpi=100)
