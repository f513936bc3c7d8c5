"""Classifications as a table for people, as CSV, or as JSON Lines."""

import csv
import json
import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from foveate.results import Classification

SHOWN_WORDS = 5
SHOWN_CHARACTERS = 80
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")  # a spreadsheet would run such a cell


@dataclass(frozen=True)
class Row:
    source: str | Path  # the text itself, or its file
    result: Classification | None = None
    error: str = ""
    words: tuple[str, ...] = ()  # the most attended first
    overlay: Path | None = None

    @property
    def attention(self) -> str:
        return str(self.overlay or " ".join(self.words[:SHOWN_WORDS]))


def write_table(row: Row) -> None:
    name = str(row.source)
    if isinstance(row.source, str) and len(name) > SHOWN_CHARACTERS:
        name = name[: SHOWN_CHARACTERS - 1] + "…"
    lines = [f"{'-':>6}  {'failed':<12}  {name}"]
    if result := row.result:
        lines = [f"{each.probability:6.1%}  {each.label:<12}" for each in result.predictions]
        lines[0] += f"  {name}" + (f" ({result.windows} windows)" if result.windows > 1 else "")
    if row.attention:
        lines.append(f"{'':6}  attention: {row.attention}")
    for line in lines:  # a text's control characters must not reach a terminal
        print("".join(each if each.isprintable() else " " for each in line).rstrip())


class CsvWriter:
    def __init__(self, top_k: int, attention: bool) -> None:
        ranks = ["", *(f"_{rank}" for rank in range(2, top_k + 1))]
        self._ranked = [f"{name}{rank}" for rank in ranks for name in ("label", "probability")]
        columns = ["input", *self._ranked, "windows", *["attention"] * attention, "error"]
        self._writer = csv.DictWriter(
            sys.stdout, columns, extrasaction="ignore", lineterminator="\n"
        )
        self._writer.writeheader()

    def __call__(self, row: Row) -> None:
        cells = {"input": str(row.source), "attention": row.attention, "error": row.error}
        if row.result:
            ranked = (c for p in row.result.predictions for c in (p.label, f"{p.probability:.6f}"))
            cells |= dict(zip(self._ranked, ranked, strict=True), windows=str(row.result.windows))
        self._writer.writerow({k: f"'{v}" if FORMULA.match(v) else v for k, v in cells.items()})


def write_json(row: Row) -> None:
    fields: dict[str, Any] = asdict(row.result) if row.result else {"error": row.error}
    if row.overlay:
        fields["heat_map"]["overlay"] = str(row.overlay)
    print(json.dumps({"input": str(row.source), **fields}, ensure_ascii=False))
