"""Labelled texts and images: tables, or a folder for each class."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow
from pyarrow import parquet

from foveate_export.data import sets
from foveate_export.data.lines import read_text
from foveate_export.data.sets import Corpus, DataSet
from foveate_export.data.tables import READERS, Columns, Row, read_table

Kind = Literal["text", "image"]

INPUT_COLUMNS = {
    "text": ("text", "sentence", "review", "content", "comment", "message", "body", "tweet"),
    "image": ("image", "img", "path", "file", "file_name", "filename"),
}
LABEL_COLUMNS = ("label", "labels", "class", "category", "sentiment", "target")
SUFFIXES = {
    "text": {".txt", ".md"},
    "image": {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"},
}
UNREADABLE_PHOTOS = {".heic", ".heif", ".avif"}  # to pass over them would lose data
SET_FOLDER = re.compile(r"(train(ing)?|test(ing)?|val|valid(ation)?|dev)([-_ ]?(set|data))?")


class Example(NamedTuple):
    stored: str | bytes | Path  # a text, an image file, or where to find one
    label: str
    where: str

    @property
    def content(self) -> str | bytes:
        return self.stored.read_bytes() if isinstance(self.stored, Path) else self.stored

    def as_bytes(self) -> bytes:
        content = self.content
        return content.encode() if isinstance(content, str) else content


@dataclass(frozen=True)
class LabelledData:
    path: Path
    kind: Kind
    input_column: str | None = None  # None: one of the usual names
    label_column: str | None = None
    with_labels: bool = True  # False: images need none, and each gets ""

    def test_set(self) -> DataSet[Example]:
        return sets.choose_test_set(self.path, self._sets())

    def corpus(self, held_out: int) -> Corpus[Example]:
        return sets.split(self.path, self._sets(), list, Example.as_bytes, held_out)

    def _sets(self) -> list[DataSet[Example]]:
        tables = [
            DataSet(Path(name).stem, (path,), self._read_table)
            for name, path in sets.neighbours(self.path).items()
            if Path(name).suffix in READERS
        ]
        if tables := sets.named_by(self.path, tables):
            return tables
        folders = _folders(self.path)
        if parts := [each for each in folders if SET_FOLDER.fullmatch(each.name.lower())]:
            return [DataSet(each.name.lower(), (each,), self._read_classes) for each in parts]
        if folders or (self.path.is_dir() and not self.with_labels):
            return [DataSet(self.path.resolve().name.lower(), (self.path,), self._read_classes)]
        raise ValueError(
            f"{self.path} is not, and does not hold, a table ({', '.join(READERS)}) "
            "or a folder for each class"
        )

    def _read_classes(self, folder: Path) -> list[Example]:
        if not self.with_labels:
            return [Example(path, "", str(path)) for path in files_of_kind(folder, self.kind)]
        examples = [
            Example(read_text(path) if self.kind == "text" else path, each.name, str(path))
            for each in _folders(folder)
            for path in files_of_kind(each, self.kind)
        ]
        return [each for each in examples if not _is_blank(each.stored)]

    def _read_table(self, path: Path) -> list[Example]:
        inputs = [self.input_column.lower()] if self.input_column else INPUT_COLUMNS[self.kind]
        labels = [self.label_column.lower()] if self.label_column else LABEL_COLUMNS
        columns = Columns(
            list(product(inputs, labels)),
            f"{inputs[0]} and {labels[0]}; other names go in input_column and label_column",
        )
        if not self.with_labels:
            columns = Columns([(name, name) for name in inputs], f"{inputs[0]}, or input_column")
        return [
            Example(
                self._input(row, path.parent), _label(row) if self.with_labels else "", row.where
            )
            for row in read_table(path, columns)
            if not _is_blank(row.first)
        ]

    def _input(self, row: Row, folder: Path) -> str | bytes | Path:
        if self.kind == "text":
            return str(row.first)
        cell = row.first
        if isinstance(cell, Mapping):  # as Hugging Face stores an image
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, bytes):
            return cell
        path = folder / str(cell).strip().replace("\\", "/")
        if not path.is_file():
            raise ValueError(f"{row.where}: there is no image {path}")
        return path


def at_most(examples: list[Example], count: int | None) -> list[Example]:
    return sets.hold_out(examples, Example.as_bytes, count)[1] if count else examples


def save_examples(examples: Iterable[Example], kind: Kind, path: Path) -> None:
    rows = [{kind: each.content, "label": each.label} for each in examples]
    parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def files_of_kind(folder: Path, kind: Kind) -> list[Path]:
    suffixes = SUFFIXES[kind] | (UNREADABLE_PHOTOS if kind == "image" else set())
    found = sorted(folder.rglob("[!.]*"))
    return [path for path in found if path.suffix.lower() in suffixes and path.is_file()]


def _folders(parent: Path) -> list[Path]:
    return [path for path in sorted(parent.glob("[!.]*")) if path.is_dir()]


def _is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _label(row: Row) -> str:
    if isinstance(row.second, list | dict):
        raise ValueError(f"{row.where} has several labels; each example must have one")
    if _is_blank(row.second):
        raise ValueError(f"{row.where} has no label")
    # A spreadsheet may save the class 1 as 1.0.
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", str(row.second).strip())
