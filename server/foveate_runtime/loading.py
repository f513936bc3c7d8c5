"""Opening a bundle of any task."""

from os import PathLike

from foveate_runtime.bundle import Bundle
from foveate_runtime.classifier import Classifier
from foveate_runtime.devices import DeviceChoice
from foveate_runtime.generator import Generator
from foveate_runtime.limits import DEFAULT_SETTINGS, EngineSettings
from foveate_runtime.manifest import Precision
from foveate_runtime.translator import Translator

AnyModel = Translator | Classifier | Generator

KINDS: dict[str, type[AnyModel]] = {
    "translation": Translator,
    "classification": Classifier,
    "generation": Generator,
}


def load_model(
    bundle: str | PathLike[str],
    *,
    precision: Precision | None = None,
    device: DeviceChoice = "auto",
    settings: EngineSettings = DEFAULT_SETTINGS,
) -> AnyModel:
    kind = KINDS[Bundle(bundle).manifest.model.task]
    return kind(bundle, precision=precision, device=device, settings=settings)
