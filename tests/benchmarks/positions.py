"""Token accuracy of the three position schemes on inputs longer than those trained on."""

import tempfile
from pathlib import Path

import torch

from foveate_export.data.batches import Examples
from foveate_export.importers import import_translator
from foveate_export.inspection.measures import measure
from foveate_export.training.recipe_files import load_recipe
from foveate_export.training.tasks import train
from foveate_export.training.team import Team
from tests.toy_language import RECIPE, toy_pairs, write_pairs

TRAINED = (2, 16)
TESTED = [(9, 16), (17, 24), (25, 32), (33, 48)]
MODEL = ["model.layers=2", "model.width=48", "model.heads=3", "model.feed_forward_width=64"]
# Distances past 8 share a bucket, so training meets every bucket that a longer input needs.
BUCKETS = ["model.relative_buckets=12", "model.relative_max_distance=8"]


def accuracies(scheme, folder):
    overrides = [*MODEL, *BUCKETS, f"model.positions={scheme}", "training.epochs=10"]
    recipe = load_recipe(str(folder / "recipe.toml"), overrides)
    train(recipe, folder / "pairs.tsv", folder / scheme, Team(torch.device("cpu")))
    model = import_translator(str(folder / scheme))
    tests = (Examples(toy_pairs(200, lengths, seed=1), model) for lengths in TESTED)
    return [measure(model.network, examples).accuracy() for examples in tests]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "recipe.toml").write_text(RECIPE)
        write_pairs(folder / "pairs.tsv", toy_pairs(3000, TRAINED))
        rows = {each: accuracies(each, folder) for each in ("sinusoidal", "learned", "relative")}
    print("| Positions |", " | ".join(f"{low}-{high} words" for low, high in TESTED), "|")
    print("| --- " * (len(TESTED) + 1) + "|")
    for scheme, row in rows.items():
        print(f"| {scheme} |", " | ".join(f"{accuracy:.0%}" for accuracy in row), "|")


if __name__ == "__main__":
    main()
