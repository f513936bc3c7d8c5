"""The models that a server holds, by name."""

import logging
import reprlib
from collections.abc import ItemsView
from contextlib import ExitStack
from pathlib import Path
from typing import Self, TypeVar

from foveate_runtime import BundleError, EngineSettings, InvalidInput, load_model
from foveate_runtime.bundle import MANIFEST_FILE
from foveate_runtime.loading import AnyModel
from foveate_runtime.manifest import Precision

logger = logging.getLogger(__name__)

Kind = TypeVar("Kind", bound=AnyModel)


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
        self._models: dict[str, AnyModel] = {}
        with ExitStack() as stack:
            for name, path in find_bundles(folder).items():
                self._models[name] = load_model(path, precision=precision, settings=settings)
                stack.callback(self._models[name].close)
            self._open_models = stack.pop_all()
        for name, model in self.items():
            logger.info("loaded %s: %s on %s", name, model.precision, model.device)

    def items(self) -> ItemsView[str, AnyModel]:
        return self._models.items()

    def __contains__(self, name: str) -> bool:
        return name in self._models

    def get(self, name: str, kind: type[Kind]) -> Kind:
        if name not in self._models:
            # Shortened, because a status message travels in a header of limited size.
            raise UnknownModel(
                f"no model is named {reprlib.repr(name)}; this server has {', '.join(self._models)}"
            )
        model = self._models[name]
        if not isinstance(model, kind):
            raise InvalidInput(f"{name} is a {model.spec.task} model, and cannot take this call")
        return model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open_models.close()
