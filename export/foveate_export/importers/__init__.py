"""Pretrained checkpoints, loaded into Foveate's own models."""

from foveate_export.importers.checkpoint import Checkpoint, Direction
from foveate_export.importers.marian import import_marian
from foveate_export.importers.t5 import import_t5
from foveate_export.models.translation_model import TranslationModel

IMPORTERS = {"marian": import_marian, "t5": import_t5}


def import_translator(
    checkpoint: str, source: str | None = None, target: str | None = None, prompt: str | None = None
) -> TranslationModel:
    """Load a Hugging Face checkpoint, from a folder or by its hub id."""
    found = Checkpoint(checkpoint)
    model_type = found.config.get("model_type")
    if model_type not in IMPORTERS:
        raise ValueError(
            f"{checkpoint} is a model of type {model_type!r}; "
            f"Foveate imports {' and '.join(IMPORTERS)}"
        )
    return IMPORTERS[model_type](found, Direction(source, target, prompt))
