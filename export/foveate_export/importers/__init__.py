"""Pretrained checkpoints, loaded into Foveate's own models."""

from pathlib import Path

from foveate_export.importers.checkpoint import Checkpoint, Direction
from foveate_export.importers.marian import import_marian
from foveate_export.importers.t5 import import_t5
from foveate_export.models.translation_model import DESCRIPTION_FILE, TranslationModel

IMPORTERS = {"marian": import_marian, "t5": import_t5}


def import_translator(
    checkpoint: str, source: str | None = None, target: str | None = None, prompt: str | None = None
) -> TranslationModel:
    """Load a training run, or a Hugging Face checkpoint from a folder or by its hub id."""
    if Path(checkpoint, DESCRIPTION_FILE).is_file():
        model = TranslationModel.load(Path(checkpoint))
        ours = model.source_language, model.target_language
        if (source or ours[0], target or ours[1]) != ours or prompt is not None:
            raise ValueError(f"{checkpoint} translates {' to '.join(ours)}, and takes no prompt")
        return model
    found = Checkpoint(checkpoint)
    model_type = found.config.get("model_type")
    if model_type not in IMPORTERS:
        raise ValueError(
            f"{checkpoint} is a model of type {model_type!r}; "
            f"Foveate imports {' and '.join(IMPORTERS)}"
        )
    return IMPORTERS[model_type](found, Direction(source, target, prompt))
