"""Making a bundle appear whole, or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foveate_runtime import Bundle, BundleError
from foveate_runtime.bundle import MANIFEST_FILE


@contextmanager
def publishing(destination: Path) -> Iterator[Path]:
    """Yield a hidden folder, which becomes `destination` if the block succeeds."""
    destination = destination.resolve()
    _require_replaceable(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=destination.parent) as scratch:
        draft = Path(scratch, "new")
        draft.mkdir()
        yield draft
        _require_replaceable(destination)
        if destination.exists():
            destination.rename(Path(scratch, "old"))
        draft.rename(destination)


def _require_replaceable(destination: Path) -> None:
    """Export deletes nothing but what an export wrote."""
    if not destination.exists():
        return
    if not destination.is_dir():
        raise ValueError(f"{destination} is a file; choose another --out")
    try:
        ours = {MANIFEST_FILE, *Bundle(destination).manifest.checksums}
    except BundleError:
        ours = set()
    for path in destination.rglob("*"):
        if not path.is_dir() and path.relative_to(destination).as_posix() not in ours:
            raise ValueError(f"{path} is not part of a bundle; move it, or choose another --out")
