"""Two columns of a table: CSV, TSV, JSON Lines or Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pyarrow import ArrowException, parquet

from foveate_export.data.lines import read_lines, read_text
from foveate_export.data.sets import plain_name

SEPARATORS = "\t,;|"
# Every cell is either free of quotation marks or quoted as a whole.
SPREADSHEET_TSV = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|[^"\t\n]*+)(?:[\t\n]|\Z))*+')
HEADER_SEARCH_ROWS = 20

csv.field_size_limit(2**30)  # the default is shorter than some documents


class Row(NamedTuple):
    first: Any  # "" where the cell is empty
    second: Any
    where: str


@dataclass(frozen=True)
class Columns:
    names: Sequence[tuple[str, str]]  # what the two may be called, in lower case, best first
    description: str
    may_be_unnamed: bool = False  # then a table of just two columns needs no header

    def find(self, header: Iterable[str]) -> tuple[int, int] | None:
        plain = [name.strip().lower() for name in header]
        for first, second in self.names:
            if first in plain and second in plain:
                return plain.index(first), plain.index(second)
        return None


def read_table(path: Path, columns: Columns) -> list[Row]:
    return READERS[Path(plain_name(path)).suffix](path, columns)


def _read_separated(path: Path, columns: Columns) -> list[Row]:
    """The header may follow a title."""
    text = read_text(path)
    try:
        for separator in SEPARATORS:
            for start, row in islice(_rows(text, separator, strict=False), HEADER_SEARCH_ROWS):
                if found := columns.find(row):
                    rows = [(line, each) for line, each in _rows(text, separator) if line > start]
                    return [_cells(each, found, len(row), f"{path}, line {n}") for n, each in rows]
        for separator in SEPARATORS if columns.may_be_unnamed else ():
            if all(len(row) == 2 for _, row in _rows(text, separator, strict=False)):
                return [Row(a, b, f"{path}, line {n}") for n, (a, b) in _rows(text, separator)]
    except csv.Error as error:
        raise ValueError(f"{path} has a stray or unclosed quotation mark: {error}") from error
    otherwise = ", or two columns in every row" if columns.may_be_unnamed else ""
    raise ValueError(f"{path} needs a header that names {columns.description}{otherwise}")


def _read_json_lines(path: Path, columns: Columns) -> list[Row]:
    rows = []
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except ValueError as error:
                raise ValueError(f"{path}, line {number} is not JSON: {error}") from error
            rows.append(_fields(record, columns, f"{path}, line {number}"))
    return rows


def _read_parquet(path: Path, columns: Columns) -> list[Row]:
    try:
        file = parquet.ParquetFile(path)
        records = (record for batch in file.iter_batches() for record in batch.to_pylist())
        classes = _class_names(file.schema_arrow.metadata or {})
        return [
            _fields(
                record | {key: names.get(record[key]) for key, names in classes.items()},
                columns,
                f"{path}, row {number}",
            )
            for number, record in enumerate(records, 1)
        ]
    except ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from error


READERS = {
    ".csv": _read_separated,
    ".tsv": _read_separated,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".parquet": _read_parquet,
}


def _class_names(metadata: Mapping[bytes, bytes]) -> dict[str, dict[int, str]]:
    """Hugging Face stores classes as numbers, and their names beside the schema."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    return {
        column: dict(enumerate(feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }


def _rows(text: str, separator: str, strict: bool = True) -> Iterable[tuple[int, list[str]]]:
    """The rows that hold anything, each with its line number."""
    # In a corpus's TSV a quotation mark is just text. One from a spreadsheet quotes as CSV does.
    raw = separator == "\t" and not SPREADSHEET_TSV.fullmatch(text)
    quoting: Literal[0, 3] = csv.QUOTE_NONE if raw else csv.QUOTE_MINIMAL
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=quoting,
        strict=strict,
        skipinitialspace=True,
    )
    return ((reader.line_num, row) for row in reader if any(cell.strip() for cell in row))


def _cells(row: list[str], found: tuple[int, int], width: int, where: str) -> Row:
    if any(cell.strip() for cell in row[width:]):
        raise ValueError(
            f"{where} has more cells than the header; quote text that holds a separator"
        )
    row = row + [""] * width
    return Row(row[found[0]], row[found[1]], where)


def _fields(record: Any, columns: Columns, where: str) -> Row:
    if isinstance(record, Mapping):
        record = record.get("translation", record)  # as Hugging Face nests sentence pairs
    found = columns.find(record) if isinstance(record, Mapping) else None
    if found is None:
        raise ValueError(f"{where} needs fields named {columns.description}")
    values = ["" if value is None else value for value in record.values()]
    return Row(values[found[0]], values[found[1]], where)
