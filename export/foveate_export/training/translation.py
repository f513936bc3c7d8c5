"""Translation as a task for the trainer."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor, nn

from foveate_export.data.batches import Examples
from foveate_export.data.bucketing import Indices
from foveate_export.data.corpus import Pair, read_corpus
from foveate_export.data.vocabulary import END_TOKEN, START_TOKEN, train_vocabulary
from foveate_export.importers import import_translator
from foveate_export.inspection.diagnoses import diagnose
from foveate_export.inspection.measures import measure, summed_loss
from foveate_export.models.rnn import RnnConfig, RnnSettings
from foveate_export.models.stack_config import StackConfig
from foveate_export.models.transformer import TransformerConfig
from foveate_export.models.translation_model import TranslationModel, build_network
from foveate_export.training.recipe import (
    PretrainedTranslator,
    TransformerSettings,
    TranslationRecipe,
)
from foveate_export.training.run import Run
from foveate_export.training.settings import TokenTraining
from foveate_export.training.team import Team
from foveate_export.training.trainer import Trainer, Validation

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TranslationTask:
    train: Examples
    valid: Examples
    settings: TokenTraining
    device: torch.device

    def batches(self, epoch: int) -> list[Indices]:
        return self.train.batches(self.settings.batch_tokens, (self.settings.seed, epoch))

    def losses(self, network: nn.Module, examples: Indices) -> Iterator[tuple[Tensor, int]]:
        batch = self.train.batch(examples, self.device)
        loss = summed_loss(network(*batch.inputs), batch, self.settings.label_smoothing)
        yield loss, int(self.train.target_lengths[examples].sum())

    def validate(self, network: nn.Module, step: int) -> Validation:
        measures = measure(network, self.valid)
        return Validation(
            {"loss": measures.loss, "accuracy": measures.accuracy()}, diagnose(measures)
        )


def prepare_translation(recipe: TranslationRecipe, data: Path, run: Run, team: Team) -> Trainer:
    corpus = read_corpus(data, recipe.data.source, recipe.data.target, recipe.data.held_out)

    def fill(folder: Path) -> None:
        model = new_model(recipe, corpus.train, origin=run.name)
        model.save(folder)
        _save_pairs(corpus.valid, folder, "valid", model)
        _save_pairs(corpus.test, folder, "test", model)

    pairs = chain(corpus.train, corpus.valid)
    run.begin(team, recipe, (f"{source}\t{target}\n".encode() for source, target in pairs), fill)
    model = TranslationModel.load(run.folder)
    task = TranslationTask(
        Examples(corpus.train, model), Examples(corpus.valid, model), recipe.training, team.device
    )
    if team.leads:
        logger.info(
            "%d pairs to train on, and %d too long for the model; for example, %r -> %r",
            len(task.train),
            len(corpus.train) - len(task.train),
            *corpus.train[0],
        )
    return Trainer(model.network, task, recipe.training, run, team)


def new_model(recipe: TranslationRecipe, pairs: Sequence[Pair], origin: str) -> TranslationModel:
    settings, data = recipe.model, recipe.data
    if isinstance(settings, PretrainedTranslator):
        model = import_translator(settings.checkpoint, data.source, data.target, settings.prompt)
        return replace(model, origin=origin)
    tokenizer = train_vocabulary(chain.from_iterable(pairs), data.vocabulary_size)
    torch.manual_seed(recipe.training.seed)
    return TranslationModel(
        network=build_network(_network_config(settings, tokenizer.get_vocab_size())),
        origin=origin,
        source_language=data.source,
        target_language=data.target,
        source_tokenizer=tokenizer,
        target_tokenizer=tokenizer,
        start_token=START_TOKEN,
        end_token=END_TOKEN,
    )


def _network_config(
    settings: TransformerSettings | RnnSettings, vocabulary: int
) -> TransformerConfig | RnnConfig:
    if isinstance(settings, RnnSettings):
        return RnnConfig(**settings.model_dump(), vocabulary=vocabulary)
    encoder = StackConfig(**settings.model_dump(exclude={"kind", "decoder_layers"}))
    layers = settings.decoder_layers or encoder.layers
    return TransformerConfig(
        encoder=encoder,
        decoder=encoder.model_copy(update={"layers": layers, "attention": "dense"}),
        source_vocabulary=vocabulary,
        embedding_scale=encoder.width**0.5,
    )


def _save_pairs(pairs: Sequence[Pair], folder: Path, name: str, model: TranslationModel) -> None:
    languages = model.source_language, model.target_language
    for language, lines in zip(languages, zip(*pairs, strict=True), strict=False):
        (folder / f"{name}.{language}").write_text("\n".join(lines) + "\n", "utf-8")
