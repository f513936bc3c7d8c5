"""What a command line names: texts, files and folders."""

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
TABLES = {".csv", ".tsv", ".jsonl", ".parquet"}
SYSTEM_FILES = {"thumbs.db", "desktop.ini"}


def read_text(path: Path | None) -> str:
    try:
        with TextIOWrapper(path.open("rb") if path else sys.stdin.buffer, "utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path or 'the input'} is not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path | None) -> list[str]:
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


def read_vectors(path: Path) -> list[list[float]]:
    """A vector a line. Spaces, commas or semicolons part its numbers; brackets are ignored."""
    vectors = []
    for number, line in enumerate(read_lines(path), 1):
        try:
            if vector := [float(cell) for cell in re.findall(r'[^\s,;"[\]]+', line)]:
                vectors.append(vector)
        except ValueError as error:
            raise ValueError(f"{path}, line {number} must hold only numbers: {error}") from error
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
    if source.stat().st_size > MAX_REQUEST_BYTES - 1024:  # the rest of the request needs room
        raise ValueError(f"the file is past the limit of {MAX_REQUEST_BYTES >> 20} MiB")
    return source.read_bytes() if kind == "image" else read_text(source)


def _files(folder: Path, kind: str) -> list[Path]:
    """All but hidden files, and those whose names show them to be of another kind."""
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.name.lower() not in SYSTEM_FILES
        and path.suffix.lower() not in TABLES
        and (mimetypes.guess_type(path.name)[0] or kind).startswith(kind)
    ]
    if not files:
        raise ValueError(f"{folder} holds no {kind} files")
    return files
