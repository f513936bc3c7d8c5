"""What a command line names: texts, files and folders."""

import json
import mimetypes
import os
import re
import sys
from collections.abc import Iterator
from io import TextIOWrapper
from pathlib import Path

from foveate.calls import Content
from foveate_proto import MAX_REQUEST_BYTES

# Such an argument is a mistyped path, not a text.
PATH_LIKE = re.compile(r"\S*(\.txt|\.md|\w[/\\])", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
TABLES = {".csv", ".tsv", ".jsonl", ".parquet"}
SYSTEM_FILES = {"thumbs.db", "desktop.ini"}


def read_text(path: Path | None) -> str:
    """Without a BOM, and with each line ending in a line feed."""
    return _read(path, "utf-8-sig", None)


def read_exactly(path: Path) -> str:
    _require_sendable(path)
    return _read(path, "utf-8", "")


def _read(path: Path | None, encoding: str, newline: str | None) -> str:
    problem = f"{path or 'the input'} is not UTF-8 text; save it as UTF-8"
    try:
        stream = path.open("rb") if path else sys.stdin.buffer
        with TextIOWrapper(stream, encoding, newline=newline) as file:
            text = file.read()
    except UnicodeDecodeError as error:
        raise ValueError(problem) from error
    if "\0" in text:  # UTF-16 without a BOM is valid UTF-8
        raise ValueError(problem)
    return text


def read_glossary(path: Path) -> dict[str, str]:
    shape = f'{path} must hold one JSON object, as in {{"cart": "Warenkorb"}}'
    try:
        terms = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise ValueError(f"{shape}: {error}") from error
    if not (isinstance(terms, dict) and all(isinstance(each, str) for each in terms.values())):
        raise ValueError(shape)
    return terms


def read_lines(path: Path | None) -> list[str]:
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


def read_vectors(path: Path) -> list[list[float]]:
    """A vector a line, perhaps in brackets, and perhaps under a title or a header."""
    vectors: list[list[float]] = []
    for number, line in enumerate(read_lines(path), 1):
        line = line.replace(",", ".") if ";" in line or "\t" in line.strip("\t") else line
        cells = re.findall(r'[^\s,;"[\]]+', re.sub(r"\][.,]", "", line))
        numbers = [float(cell) for cell in cells if NUMBER.fullmatch(cell)]
        if len(numbers) == len(cells):
            vectors += [numbers] if numbers else []
        elif vectors or len(numbers) > len(cells) / 2:
            stray = next(cell for cell in cells if not NUMBER.fullmatch(cell))
            raise ValueError(f"{path}, line {number} must hold only numbers, not {stray!r}")
    if not vectors:
        raise ValueError(f"{path} holds no numbers")
    return vectors


def expand(argument: str, kind: str) -> Iterator[str | Path]:
    """A text, a file, or a folder's files. `kind` is what the model reads: "text" or "image"."""
    path = Path(argument)
    if os.path.isdir(argument):  # noqa: PTH112 (Path.is_dir raises on a long text)
        yield from _files(path, kind)
    elif os.path.exists(argument):  # noqa: PTH110
        if path.suffix.lower() in TABLES:
            raise ValueError(f"{path} is a table; save its texts one a line, and give --file")
        yield path
    elif kind == "image" or PATH_LIKE.fullmatch(argument):
        raise ValueError(f"there is no file or folder {argument}")
    else:
        yield argument


def load(source: str | Path, kind: str) -> Content:
    if isinstance(source, str):
        return source
    _require_sendable(source)
    return source.read_bytes() if kind == "image" else read_text(source)


def _require_sendable(path: Path) -> None:
    if path.stat().st_size > MAX_REQUEST_BYTES - 1024:  # the rest of the request needs room
        raise ValueError(f"the file is past the limit of {MAX_REQUEST_BYTES >> 20} MiB")


def visible_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.name.lower() not in SYSTEM_FILES
    ]


def _files(folder: Path, kind: str) -> list[Path]:
    """All but hidden files, and those whose names show them to be of another kind."""
    files = [
        path
        for path in visible_files(folder)
        if path.suffix.lower() not in TABLES
        and (mimetypes.guess_type(path.name)[0] or kind).startswith(kind)
    ]
    if not files:
        raise ValueError(f"{folder} holds no {kind} files")
    return files
