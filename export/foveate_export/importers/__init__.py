"""Training runs and pretrained checkpoints, loaded into Foveate's own models."""

from pathlib import Path

from foveate_export.importers.bert import FAMILIES, import_bert
from foveate_export.importers.checkpoint import Checkpoint, Direction
from foveate_export.importers.encoders import NewTask
from foveate_export.importers.marian import import_marian
from foveate_export.importers.t5 import import_t5
from foveate_export.importers.vit import import_vit
from foveate_export.models.classification_model import ClassificationModel
from foveate_export.models.generation_model import GenerationModel
from foveate_export.models.storage import DESCRIPTION_FILE, load_description
from foveate_export.models.translation_model import TranslationModel

TRANSLATORS = {"marian": import_marian, "t5": import_t5}
CLASSIFIERS = dict.fromkeys(FAMILIES, import_bert) | dict.fromkeys(("dinov2", "vit"), import_vit)
SHIPPED = {f"foveate:{run.name}": run for run in (Path(__file__).parents[1] / "shipped").iterdir()}


def task_of(checkpoint: str) -> str:
    """`checkpoint` is a run, or a Hugging Face checkpoint in a folder or by its hub id."""
    if run := _find_run(checkpoint):
        return str(load_description(run)["task"])
    model_type = Checkpoint(checkpoint).config.get("model_type")
    if model_type not in TRANSLATORS | CLASSIFIERS:
        raise ValueError(
            f"{checkpoint} is a model of type {model_type!r}; "
            f"Foveate imports {', '.join(sorted(TRANSLATORS | CLASSIFIERS))}"
        )
    return "translation" if model_type in TRANSLATORS else "classification"


def import_translator(
    checkpoint: str, source: str | None = None, target: str | None = None, prompt: str | None = None
) -> TranslationModel:
    _require_task(checkpoint, "translation")
    if run := _find_run(checkpoint):
        model = TranslationModel.load(run)
        ours = model.source_language, model.target_language
        if (source or ours[0], target or ours[1]) != ours or prompt is not None:
            raise ValueError(f"{checkpoint} translates {' to '.join(ours)}, and takes no prompt")
        return model
    found = Checkpoint(checkpoint)
    return TRANSLATORS[found.config["model_type"]](found, Direction(source, target, prompt))


def import_classifier(checkpoint: str, task: NewTask | None = None) -> ClassificationModel:
    _require_task(checkpoint, "classification")
    if run := _find_run(checkpoint):
        model = ClassificationModel.load(run)
        return model.relabelled(task.labels) if task else model
    found = Checkpoint(checkpoint)
    return CLASSIFIERS[found.config["model_type"]](found, task)


def import_generator(checkpoint: str) -> GenerationModel:
    _require_task(checkpoint, "generation")
    return GenerationModel.load(SHIPPED.get(checkpoint, Path(checkpoint)))


def _find_run(checkpoint: str) -> Path | None:
    folder = SHIPPED.get(checkpoint, Path(checkpoint))
    return folder if (folder / DESCRIPTION_FILE).is_file() else None


def _require_task(checkpoint: str, wanted: str) -> None:
    if (task := task_of(checkpoint)) != wanted:
        raise ValueError(f"{checkpoint} is a {task} model, not a {wanted} model")
