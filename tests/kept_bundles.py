"""Bundles that all workers share, and later runs too until any code or package changes."""

import functools
import hashlib
import shutil
from importlib.metadata import distributions
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).parent.parent
KEPT = ROOT / "build/test-bundles"
SOURCES = ("export/**/*.*", "server/foveate_runtime/**/*.py", "tests/*.py")


@functools.cache
def folder():
    digest = hashlib.sha256(str(sorted((d.name, d.version) for d in distributions())).encode())
    for file in sorted(file for pattern in SOURCES for file in ROOT.glob(pattern)):
        if file.suffix != ".pyc":
            digest.update(file.read_bytes())
    models = KEPT / digest.hexdigest() / "models"
    models.mkdir(parents=True, exist_ok=True)
    for outdated in set(KEPT.iterdir()) - {models.parent}:
        shutil.rmtree(outdated, ignore_errors=True)
    return models


def once(name, export, load, *source):
    with FileLock(folder().with_name(f"{name}.lock")):
        if not (bundle := folder() / name).exists():
            export(load(*source), bundle)
    return bundle
