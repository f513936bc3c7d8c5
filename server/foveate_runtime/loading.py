"""Opening a bundle of any task."""

from os import PathLike

from foveate_runtime.bundle import Bundle
from foveate_runtime.classifier import Classifier
from foveate_runtime.engine import DEFAULT_SETTINGS, EngineSettings
from foveate_runtime.manifest import Precision, TranslationSpec
from foveate_runtime.translator import Translator

AnyModel = Translator | Classifier


def load_model(
    bundle: str | PathLike[str],
    *,
    precision: Precision | None = None,
    settings: EngineSettings = DEFAULT_SETTINGS,
) -> AnyModel:
    translates = isinstance(Bundle(bundle).manifest.model, TranslationSpec)
    kind = Translator if translates else Classifier
    return kind(bundle, precision=precision, settings=settings)
