"""Classification of texts or images as a task for the trainer."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from foveate_export.data.bucketing import Indices
from foveate_export.data.documents import Documents
from foveate_export.data.labelled import Example, Kind, LabelledData, at_most, save_examples
from foveate_export.data.labels import collect_labels, match_labels
from foveate_export.data.pictures import Pictures, shrink
from foveate_export.models.classification_model import ClassificationModel
from foveate_export.training.new_classifier import new_classifier
from foveate_export.training.recipe import ImageRecipe, TextRecipe
from foveate_export.training.run import Run
from foveate_export.training.settings import TrainingSettings
from foveate_export.training.team import Team
from foveate_export.training.trainer import Trainer, Validation
from foveate_runtime.manifest import ImageSpec
from foveate_runtime.windows import WindowCodec

logger = logging.getLogger(__name__)


class LabelledInputs:
    def __init__(
        self,
        examples: Sequence[Example],
        model: ClassificationModel,
        recipe: TextRecipe | ImageRecipe,
    ) -> None:
        self.classes = torch.tensor(match_labels([each.label for each in examples], model.labels))
        self.inputs: Documents | Pictures
        match recipe, model.reader:
            case TextRecipe(training=settings), WindowCodec() as codec:
                self.inputs = Documents(examples, codec, settings.batch_tokens)
            case ImageRecipe(training=augmentation), ImageSpec() as spec:
                self.inputs = Pictures(examples, spec, augmentation)


@dataclass(frozen=True)
class ClassificationTask:
    train: LabelledInputs
    valid: LabelledInputs
    settings: TrainingSettings
    device: torch.device

    def batches(self, epoch: int) -> list[Indices]:
        return self.train.inputs.batches((self.settings.seed, epoch))

    def losses(self, network: nn.Module, examples: Indices) -> Iterator[tuple[Tensor, int]]:
        loss = functional.cross_entropy(
            self.train.inputs.scores(network, examples, self.device),
            self.train.classes[examples].to(self.device),
            reduction="sum",
            label_smoothing=self.settings.label_smoothing,
        )
        yield loss, len(examples)

    @torch.no_grad()
    def validate(self, network: nn.Module, step: int) -> Validation:
        inputs = self.valid.inputs
        batches = inputs.batches((0,))
        scores = torch.cat([inputs.scores(network, batch, self.device) for batch in batches]).cpu()
        classes = torch.cat([self.valid.classes[batch] for batch in batches])
        accuracy = (scores.argmax(1) == classes).double().mean()
        loss = functional.cross_entropy(scores, classes)
        return Validation({"loss": float(loss), "accuracy": float(accuracy)}, [])


def prepare_classification(
    recipe: TextRecipe | ImageRecipe, data: Path, run: Run, team: Team
) -> Trainer:
    kind: Kind = "text" if isinstance(recipe, TextRecipe) else "image"
    given = recipe.data
    corpus = LabelledData(data, kind, given.input_column, given.label_column).corpus(given.held_out)
    train = at_most(corpus.train, given.max_examples)

    def fill(folder: Path) -> None:
        labels = collect_labels(
            each.label for each in chain(corpus.train, corpus.valid, corpus.test)
        )
        model = new_classifier(recipe, train, labels, origin=run.name)
        model.save(folder)
        for name, examples in (("valid", corpus.valid), ("test", corpus.test)):
            if isinstance(model.reader, ImageSpec):  # photos at full size would fill the disk
                examples = [shrink(each, model.reader) for each in examples]
            if examples:
                save_examples(examples, kind, folder / f"{name}.parquet")

    contents = (each.as_bytes() + each.label.encode() for each in chain(train, corpus.valid))
    run.begin(team, recipe, contents, fill)
    model = ClassificationModel.load(run.folder)
    if team.leads:
        counts = Counter(each.label for each in train).most_common(10)
        logger.info(
            "%d %ss to train on, in %d classes: %s",
            len(train),
            kind,
            len(model.labels),
            ", ".join(f"{count} {label}" for label, count in counts),
        )
    training, validation = (LabelledInputs(each, model, recipe) for each in (train, corpus.valid))
    task = ClassificationTask(training, validation, recipe.training, team.device)
    return Trainer(model.network, task, recipe.training, run, team)
