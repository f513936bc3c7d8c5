"""Each kind of classifier is trained, exported and scored with the real commands."""

import csv
import random

import numpy as np
import pytest
import torch
from PIL import Image

from foveate.cli import main
from foveate_export.data.pictures import augment
from foveate_export.evaluation.classification import Confusion
from foveate_export.training.settings import ImageTraining
from foveate_runtime import Classifier, ClassifyOptions
from tests.encoder_checkpoints import save_encoder
from tests.toy_language import SOURCE_WORDS

FAST = ["training.warmup_steps=5", "training.average_decay=0", "training.learning_rate=0.01"]
TEXT = [*FAST, "training.batch_tokens=400", "training.epochs=4"]
IMAGE = [*FAST, "training.batch_size=32", "training.epochs=5", "training.flip=false"]
SMALL_TEXT = [*TEXT, "data.vocabulary_size=500", "model.width=32", "model.max_length=160"]
CNN = [*IMAGE, "model.channels=[8, 16, 16]", "model.heads=2", "model.image_size=16"]


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    """One word among nonsense gives the class."""
    generator, path = random.Random(0), tmp_path_factory.mktemp("texts") / "reviews.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Reviews"], [], ["Label", "Text"]])
        for label, word in [("good", "yes"), ("bad", "no")] * 400:
            words = generator.sample(SOURCE_WORDS, generator.randint(1, 6))
            words.insert(generator.randint(0, len(words)), word)
            writer.writerow([label, " ".join(words)])
    return path


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    generator, folder = np.random.default_rng(0), tmp_path_factory.mktemp("images")
    for label in ("rows", "columns"):
        (folder / label).mkdir()
        for number in range(200):
            stripes = generator.integers(0, 255, (8, 1, 3), np.uint8).repeat(8, axis=1)
            image = Image.fromarray(stripes if label == "rows" else stripes.swapaxes(0, 1))
            image.save(folder / label / f"{number}.{['png', 'JPG'][number % 2]}")
    return folder


def train(recipe, data, out, overrides, *flags):
    settings = [f"--set={each}" for each in overrides]
    main(["train", recipe, "--data", str(data), "--out", str(out), *settings, *flags])
    return out


def served_accuracy(run, capsys):
    bundle = str(run.parent / "bundle")
    main(["export", str(run), "--out", bundle])
    main(["evaluate", bundle, "--data", str(run)])
    return float(capsys.readouterr().out.rpartition("accuracy ")[2].partition("%")[0])


@pytest.mark.parametrize("recipe", ["transformer-imdb", "rnn-attention-imdb"])
def test_a_text_model_learns_and_is_served(recipe, texts, tmp_path, capsys):
    assert served_accuracy(train(recipe, texts, tmp_path / "run", SMALL_TEXT), capsys) >= 95
    with Classifier(tmp_path / "bundle") as classifier:
        options = ClassifyOptions(attention=True)
        alone = classifier.classify(["bas YES bat"], options)[0]
        beside = classifier.classify(["bas YES bat", *["no bas bat dos mit nut"] * 9], options)[0]
    assert alone.label == "good"
    assert [(each.start, each.end) for each in alone.spans] == [(0, 3), (4, 7), (8, 11)]
    assert (alone.predictions, alone.spans) == (beside.predictions, beside.spans)


@pytest.mark.parametrize(
    ("recipe", "overrides"),
    [
        ("cnn-attention-cifar10", CNN),
        (
            "vit-cifar10",
            [
                *IMAGE,
                "model.image_size=8",
                "model.width=32",
                "model.layers=2",
                "training.epochs=10",
            ],
        ),
    ],
)
def test_an_image_model_learns_and_is_served(recipe, overrides, images, tmp_path, capsys):
    assert served_accuracy(train(recipe, images, tmp_path / "run", overrides), capsys) >= 90


def test_an_imported_encoder_is_fine_tuned(texts, tmp_path, capsys):
    checkpoint = save_encoder(tmp_path / "bert", "bert", head=False, initializer_range=0.05)
    overrides = [*TEXT, f"model.checkpoint={checkpoint}", "training.learning_rate=0.003"]
    assert (
        served_accuracy(train("fine-tune-text", texts, tmp_path / "run", overrides), capsys) >= 95
    )


def test_a_run_is_fine_tuned_on_new_labels(images, tmp_path, capsys):
    overrides = [
        *IMAGE,
        "model.checkpoint=foveate:cifar10",
        "training.epochs=1",
        "training.learning_rate=0.002",
    ]
    run = train("fine-tune-image", images, tmp_path / "run", overrides)
    assert served_accuracy(run, capsys) >= 90


def test_a_stopped_run_resumes_exactly(images, tmp_path):
    overrides = [*CNN, "training.epochs=1"]
    whole = train("cnn-attention-cifar10", images, tmp_path / "whole", overrides)
    train("cnn-attention-cifar10", images, tmp_path / "parts", overrides, "--max-minutes=0")
    parts = train("cnn-attention-cifar10", images, tmp_path / "parts", overrides, "--resume")
    states = [torch.load(run / "checkpoint.pt")["network"] for run in (whole, parts)]
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_an_encoder_of_the_wrong_kind_is_refused(texts, tmp_path):
    with pytest.raises(SystemExit, match="reads images, not texts"):
        train("fine-tune-text", texts, tmp_path / "run", ["model.checkpoint=foveate:cifar10"])


def test_augmentation_moves_pixels_and_invents_none():
    torch.manual_seed(0)
    pixels = torch.arange(64, dtype=torch.uint8).view(1, 8, 8, 1).expand(50, 8, 8, 3)
    assert torch.equal(augment(pixels, ImageTraining(shift=0)), pixels)
    varied = augment(pixels, ImageTraining(shift=0.25, flip=True))
    assert len(varied.unique(dim=0)) > 20
    assert varied.diff(dim=2).to(torch.int8).abs().max() == 1  # neighbours stay neighbours


def test_the_scores_are_those_worked_by_hand():
    confusion = Confusion(list("aaabbc"), list("aabbbb"))
    assert confusion.accuracy == pytest.approx(4 / 6)
    assert confusion.macro_f1 == pytest.approx((4 / 5 + 2 / 3 + 0) / 3)
    assert [line.split() for line in str(confusion).splitlines()[1:]] == [
        ["a", "2", "1", "0"],
        ["b", "0", "2", "0"],
        ["c", "0", "1", "0"],
    ]
