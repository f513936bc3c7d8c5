"""The document files that a command line names, and where each one's translation goes."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from foveate.inputs import visible_files

FORMATS = {
    ".txt": "text",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
}


class Document(NamedTuple):
    source: Path
    target: Path | None  # None: standard output

    @property
    def format(self) -> str:
        return FORMATS.get(self.source.suffix.lower(), "text")


def names_a_document(argument: str) -> bool:
    """A bare word is a text to translate, even if a folder has that name."""
    is_path = os.path.exists(argument)  # noqa: PTH110 (Path.exists raises on a long text)
    if Path(argument).suffix.lower() in FORMATS:
        return is_path or not (any(map(str.isspace, argument)) or "://" in argument)
    return is_path and os.sep in argument and any(map(str.isalnum, argument))


def find_documents(paths: Sequence[Path], out: Path | None) -> list[Document]:
    if missing := [path for path in paths if not path.exists()]:
        raise ValueError(f"there is no file or folder {missing[0]}")
    if len(paths) == 1 and paths[0].is_file() and not (out and _is_folder(out)):
        documents = [Document(paths[0], out)]
    elif out is None:
        raise ValueError("give --out, a folder for the translations")
    else:
        documents = [each for path in paths for each in _mirrored(path, out, len(paths) > 1)]
    taken = {each.source.resolve() for each in documents}
    for source, target in documents:
        if target and target.resolve() in taken:
            raise ValueError(f"the translation of {source} would overwrite {target}")
        taken |= {target.resolve()} if target else set()
    return documents


def _is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def _mirrored(path: Path, out: Path, among_others: bool) -> Iterator[Document]:
    if path.is_file():
        yield Document(path, out / path.name)
        return
    files = [each for each in visible_files(path) if each.suffix.lower() in FORMATS]
    if path.resolve() in out.resolve().parents:  # earlier translations are not sources
        files = [each for each in files if out.resolve() not in each.resolve().parents]
    if not files:
        raise ValueError(f"{path} holds no {', '.join(FORMATS)} files")
    folder = out / path.resolve().name if among_others else out
    yield from (Document(each, folder / each.relative_to(path)) for each in files)
