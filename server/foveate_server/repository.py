"""The models that a server holds, by name."""

import logging
import reprlib
from collections.abc import ItemsView
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from foveate_runtime import BundleError, EngineSettings, Translator
from foveate_runtime.bundle import MANIFEST_FILE
from foveate_runtime.manifest import Precision

logger = logging.getLogger(__name__)


class UnknownModel(LookupError):
    pass


def find_bundles(folder: Path) -> dict[str, Path]:
    """`folder` itself if it is a bundle, else the bundles directly inside it."""
    if (folder / MANIFEST_FILE).is_file():
        return {folder.resolve().name: folder}
    bundles = {}
    for path in sorted(folder.iterdir()):
        if (path / MANIFEST_FILE).is_file():
            bundles[path.name] = path
        elif path.is_dir() and not path.name.startswith("."):
            logger.warning("skipping %s, which has no %s", path, MANIFEST_FILE)
    if not bundles:
        raise BundleError(f"{folder} holds no bundle; `foveate export` makes one")
    return bundles


class Repository:
    def __init__(self, folder: Path, precision: Precision | None, settings: EngineSettings) -> None:
        with ExitStack() as stack:
            self._models = {
                name: stack.enter_context(Translator(path, precision=precision, settings=settings))
                for name, path in find_bundles(folder).items()
            }
            self._open_models = stack.pop_all()
        for name, model in self.items():
            logger.info("loaded %s: %s on %s", name, model.precision, model.device)

    def items(self) -> ItemsView[str, Translator]:
        return self._models.items()

    def __contains__(self, name: str) -> bool:
        return name in self._models

    def __getitem__(self, name: str) -> Translator:
        if name not in self._models:
            # Shortened, because a status message travels in a header of limited size.
            raise UnknownModel(
                f"no model is named {reprlib.repr(name)}; this server has {', '.join(self._models)}"
            )
        return self._models[name]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open_models.close()
