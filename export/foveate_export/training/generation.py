"""A GAN's game as a task for the trainer."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from foveate_export.data.bucketing import Indices
from foveate_export.data.labelled import LabelledData, at_most, save_examples
from foveate_export.data.labels import collect_labels, match_labels
from foveate_export.data.pictures import Pictures, augment, shrink, square
from foveate_export.inspection.variety import diagnose_collapse, variety
from foveate_export.models.generation_model import GenerationModel
from foveate_export.models.sagan import (
    Discriminator,
    Generator,
    SaganConfig,
    as_levels,
    from_pixels,
)
from foveate_export.training.players import Player
from foveate_export.training.recipe import GenerationRecipe
from foveate_export.training.run import Run
from foveate_export.training.settings import GanTraining
from foveate_export.training.team import Team
from foveate_export.training.trainer import Trainer, Validation

logger = logging.getLogger(__name__)

SAMPLES = 1000  # settle the batch statistics, and are judged for variety
SAMPLE_BATCHES = 10
GRID_SIDE = 10


@dataclass(frozen=True)
class GenerationTask:
    pictures: Pictures
    classes: Tensor
    discriminator: Discriminator
    config: SaganConfig
    settings: GanTraining
    run: Run
    device: torch.device

    def batches(self, epoch: int) -> list[Indices]:
        return self.pictures.batches((self.settings.seed, epoch))

    def losses(self, network: nn.Module, examples: Indices) -> Iterator[tuple[Tensor, int]]:
        """The hinge loss. Classes are learnt as in ADC-GAN (Hou et al. 2022)."""
        count, classes = len(examples), self.classes[examples].to(self.device)
        real = from_pixels(augment(self.pictures.pixels(examples, self.device), self.settings))
        fake = network(torch.randn(count, self.config.latent_size, device=self.device), classes)
        fake_classes = classes + self.config.classes

        realness, scores = self.discriminator(torch.cat([real, fake.detach()]))
        hinge = (1 - realness[:count]).relu().sum() + (1 + realness[count:]).relu().sum()
        yield hinge + self._class_loss(scores, torch.cat([classes, fake_classes])), count

        realness, scores = self.discriminator(fake)
        class_loss = self._class_loss(scores, classes) - self._class_loss(scores, fake_classes)
        yield class_loss - realness.sum(), count

    def _class_loss(self, scores: Tensor, classes: Tensor) -> Tensor | float:
        if not self.config.classes:
            return 0
        loss = functional.cross_entropy(scores, classes, reduction="sum")
        return self.settings.class_weight * loss

    @torch.no_grad()
    def validate(self, network: nn.Module, step: int) -> Validation:
        random = torch.Generator().manual_seed(self.settings.seed)
        latents = torch.randn(SAMPLES, self.config.latent_size, generator=random).to(self.device)
        classes = self.classes[torch.randint(len(self.classes), (SAMPLES,), generator=random)]
        classes = classes.to(self.device)
        batches = list(
            zip(latents.chunk(SAMPLE_BATCHES), classes.chunk(SAMPLE_BATCHES), strict=True)
        )
        _settle_statistics(network, batches)

        rows = torch.arange(GRID_SIDE, device=self.device) % max(1, self.config.classes)
        self._save_grid(network(latents[: GRID_SIDE**2], rows.repeat_interleave(GRID_SIDE)), step)
        chosen = torch.randperm(len(self.classes), generator=random)[:SAMPLES].numpy()
        real = from_pixels(self.pictures.pixels(chosen, self.device))
        measured = variety(torch.cat([network(*batch) for batch in batches])[: len(real)], real)
        return Validation({"variety": measured}, diagnose_collapse(measured))

    def _save_grid(self, images: Tensor, step: int) -> None:
        cells = torch.unflatten(as_levels(images).byte(), 0, (GRID_SIDE, GRID_SIDE))
        grid = cells.transpose(1, 2).flatten(2, 3).flatten(0, 1)
        with self.run.writing(f"samples-{step:07}.png") as path:
            Image.fromarray(grid.cpu().numpy()).save(path, "PNG")


def _settle_statistics(network: nn.Module, batches: list[tuple[Tensor, Tensor]]) -> None:
    """Averaged weights need batch statistics and spectral norms of their own."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.reset_running_stats()
            module.momentum = None  # the plain mean over batches
    network.train()
    for batch in batches:
        network(*batch)
    network.eval()


def prepare_generation(recipe: GenerationRecipe, data: Path, run: Run, team: Team) -> Trainer:
    given, settings, size = recipe.data, recipe.training, recipe.model.image_size
    conditional = recipe.model.conditional
    source = LabelledData(data, "image", given.input_column, given.label_column, conditional)
    corpus = source.corpus(given.held_out)
    train = at_most(corpus.train, given.max_examples)
    spec = square(size)

    def fill(folder: Path) -> None:
        labels = collect_labels(each.label for each in train) if conditional else ()
        fields = recipe.model.model_dump(exclude={"conditional"})
        torch.manual_seed(settings.seed)
        network = Generator(SaganConfig(**fields, classes=len(labels)))
        GenerationModel(network, run.name, labels).save(folder)
        held_back = [shrink(each, spec) for each in chain(corpus.valid, corpus.test)]
        save_examples(held_back, "image", folder / "test.parquet")

    run.begin(team, recipe, (each.as_bytes() + each.label.encode() for each in train), fill)
    model = GenerationModel.load(run.folder)
    if team.leads:
        logger.info("%d images to train on, in %s classes", len(train), len(model.labels) or "no")
    classes = match_labels([each.label for each in train], model.labels or [""])
    torch.manual_seed(settings.seed + 1)
    config = model.network.config
    discriminator = Discriminator(config)
    its_settings = settings.model_copy(update={"learning_rate": settings.discriminator_rate})
    opponent = Player(discriminator, its_settings, team, "discriminator")
    pictures = Pictures(train, spec, settings)
    task = GenerationTask(
        pictures, torch.tensor(classes), discriminator, config, settings, run, team.device
    )
    return Trainer(model.network, task, settings, run, team, [opponent])
