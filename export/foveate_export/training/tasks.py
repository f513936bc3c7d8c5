"""From a recipe of any task to a trained run."""

import logging
import math
from pathlib import Path

from foveate_export.training.classification import prepare_classification
from foveate_export.training.generation import prepare_generation
from foveate_export.training.recipe import GenerationRecipe, Recipe, TranslationRecipe
from foveate_export.training.run import Run
from foveate_export.training.team import Team
from foveate_export.training.trainer import Trainer
from foveate_export.training.translation import prepare_translation

logger = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    data: Path,
    out: Path,
    team: Team,
    *,
    resume: bool = False,
    deadline: float = math.inf,
) -> Trainer:
    run = Run(out)
    if team.leads:
        run.require_usable(resume)
    if isinstance(recipe, TranslationRecipe):
        trainer = prepare_translation(recipe, data, run, team)
    elif isinstance(recipe, GenerationRecipe):
        trainer = prepare_generation(recipe, data, run, team)
    else:
        trainer = prepare_classification(recipe, data, run, team)
    if team.leads:
        size = sum(parameter.numel() for parameter in trainer.network.parameters())
        logger.info("%.1fM parameters on %s", size / 1e6, team.device)
    trainer.train(deadline)
    return trainer
