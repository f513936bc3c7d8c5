"""Sentence pairs from two columns of a table: CSV, TSV, JSON Lines or Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from pyarrow import ArrowException, parquet

from foveate_export.data.lines import read_lines, read_text

Pair = tuple[str, str]

SEPARATORS = "\t,;|"
# Every cell is either free of quotation marks or quoted as a whole.
SPREADSHEET_TSV = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|[^"\t\n]*+)(?:[\t\n]|\Z))*+')
HEADER_SEARCH_ROWS = 20
LANGUAGE_NAMES = {
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fr": "french",
    "it": "italian",
    "ja": "japanese",
    "pt": "portuguese",
    "ru": "russian",
    "zh": "chinese",
}


@dataclass(frozen=True)
class Columns:
    """The two languages, which name the columns unless they are called source and target."""

    source: str
    target: str

    def find(self, names: Iterable[str]) -> tuple[int, int] | None:
        plain = [name.strip().lower() for name in names]
        codes = self.source.lower(), self.target.lower()
        spelt = LANGUAGE_NAMES.get(codes[0], codes[0]), LANGUAGE_NAMES.get(codes[1], codes[1])
        for source, target in (codes, spelt, ("source", "target"), ("src", "tgt")):
            if source in plain and target in plain:
                return plain.index(source), plain.index(target)
        return None

    def __str__(self) -> str:
        return f"{self.source} and {self.target}, or source and target"


def read_separated(path: Path, columns: Columns) -> list[Pair]:
    """The header may follow a title. With none, there must be two columns: source, target."""
    text = read_text(path)
    try:
        for separator in SEPARATORS:
            for start, row in islice(_rows(text, separator, strict=False), HEADER_SEARCH_ROWS):
                if found := columns.find(row):
                    rows = [(line, each) for line, each in _rows(text, separator) if line > start]
                    return [_cells(each, found, len(row), f"{path}, line {n}") for n, each in rows]
        for separator in SEPARATORS:
            if all(len(row) == 2 for _, row in _rows(text, separator, strict=False)):
                return [(row[0], row[1]) for _, row in _rows(text, separator)]
    except csv.Error as error:
        raise ValueError(f"{path} has a stray or unclosed quotation mark: {error}") from error
    raise ValueError(f"{path} needs a header that names {columns}, or two columns in every row")


def read_json_lines(path: Path, columns: Columns) -> list[Pair]:
    pairs = []
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except ValueError as error:
                raise ValueError(f"{path}, line {number} is not JSON: {error}") from error
            pairs.append(_fields(record, columns, f"{path}, line {number}"))
    return pairs


def read_parquet(path: Path, columns: Columns) -> list[Pair]:
    try:
        batches = parquet.ParquetFile(path).iter_batches()
        return [_fields(row, columns, str(path)) for batch in batches for row in batch.to_pylist()]
    except ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from error


READERS = {
    ".csv": read_separated,
    ".tsv": read_separated,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".parquet": read_parquet,
}


def _rows(text: str, separator: str, strict: bool = True) -> Iterable[tuple[int, list[str]]]:
    """The rows that hold anything, each with its line number."""
    # In a corpus's TSV a quotation mark is just text. One from a spreadsheet quotes as CSV does.
    raw = separator == "\t" and not SPREADSHEET_TSV.fullmatch(text)
    quoting: Literal[0, 3] = csv.QUOTE_NONE if raw else csv.QUOTE_MINIMAL
    reader = csv.reader(io.StringIO(text), delimiter=separator, quoting=quoting, strict=strict)
    return ((reader.line_num, row) for row in reader if any(cell.strip() for cell in row))


def _cells(row: list[str], found: tuple[int, int], width: int, where: str) -> Pair:
    if any(cell.strip() for cell in row[width:]):
        raise ValueError(
            f"{where} has more cells than the header; quote text that holds a separator"
        )
    row = row + [""] * width
    return row[found[0]], row[found[1]]


def _fields(record: Any, columns: Columns, where: str) -> Pair:
    if isinstance(record, Mapping):
        record = record.get("translation", record)  # as Hugging Face nests them
    found = columns.find(record) if isinstance(record, Mapping) else None
    if found is None:
        raise ValueError(f"{where} needs fields named {columns}")
    values = list(record.values())
    source, target = ("" if values[index] is None else str(values[index]) for index in found)
    return source, target
