"""Train a model from a recipe, or fine-tune a pretrained one."""

import math
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from foveate_export.recipes import built_in_recipes

EXTRAS = "cpu,train"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "recipe", metavar="RECIPE", help=f"a .toml file, or one of {', '.join(built_in_recipes())}"
    )
    parser.add_argument("--data", type=Path, metavar="PATH", help="a folder or a file of examples")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="folder to write")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a value of the recipe, such as training.epochs=3",
    )
    parser.add_argument(
        "--max-minutes", type=float, default=math.inf, metavar="M", help="then save and stop"
    )
    parser.add_argument("--resume", action="store_true", help="continue RUN, if it has begun")
    parser.add_argument(
        "--device", choices=["auto", "cpu", "cuda"], default="auto", help="auto prefers CUDA"
    )


def run(args: Namespace) -> None:
    deadline = time.monotonic() + 60 * args.max_minutes

    import torch

    from foveate_export.training.recipe_files import load_recipe
    from foveate_export.training.tasks import train
    from foveate_export.training.team import join_team

    recipe = load_recipe(args.recipe, args.set)
    data = args.data or recipe.data.path
    if not data:
        raise ValueError(f"give --data. {recipe.data.where or ''}".strip())
    # Arithmetic on denormal numbers is many times slower, and training makes a lot of them.
    torch.set_flush_denormal(True)
    with join_team(args.device) as team:
        trainer = train(recipe, Path(data), args.out, team, resume=args.resume, deadline=deadline)
    if team.leads:
        if trainer.step < trainer.total_steps:
            print(f"Stopped at step {trainer.step} of {trainer.total_steps}; --resume continues.")
        print(f"{args.out} holds the model. Next: foveate export {args.out} --out BUNDLE")
