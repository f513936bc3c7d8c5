"""The bundles in a folder of models: MODELS/NAME, or MODELS/NAME/VERSION."""

import re
from pathlib import Path
from typing import NamedTuple

from foveate_runtime.bundle import MANIFEST_FILE

NUMBERED = re.compile(r"v?\d+(?:[._-]\d+)*")


class Version(NamedTuple):
    name: str  # "" if the model's folder is itself the bundle
    folder: Path
    files: tuple[tuple[str, int, int, int], ...]  # changes whenever one of them does


def find_models(folder: Path) -> dict[str, list[Version]]:
    """Each model's versions, the highest first. A folder that has none is listed too."""
    if (folder / MANIFEST_FILE).is_file():
        return {folder.resolve().name: [_version("", folder)]}
    return {path.name: _versions(path) for path in _subfolders(folder)}


def _versions(model: Path) -> list[Version]:
    # Its manifest may be the last file to arrive, so a numbered folder counts without one.
    numbered = [path for path in _subfolders(model) if NUMBERED.fullmatch(path.name)]
    numbered.sort(key=lambda path: [*map(int, re.findall(r"\d+", path.name))], reverse=True)
    versions = [_version(path.name, path) for path in numbered]
    return versions + [_version("", model)] * (model / MANIFEST_FILE).is_file()


def _subfolders(folder: Path) -> list[Path]:
    return [p for p in sorted(folder.iterdir()) if p.is_dir() and not p.name.startswith(".")]


def _version(name: str, folder: Path) -> Version:
    # An unnumbered bundle may have numbered ones within it.
    paths = (
        p
        for p in sorted(folder.rglob("*"))
        if not NUMBERED.fullmatch(p.relative_to(folder).parts[0])
    )
    stats = ((str(path), path.stat()) for path in paths if path.is_file())
    return Version(name, folder, tuple((p, s.st_ino, s.st_size, s.st_ctime_ns) for p, s in stats))
