"""The inputs that export checks a model on: the user's, a run's own, or built-in ones."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from tokenizers import Tokenizer

from foveate_export.data.labelled import Kind, LabelledData, files_of_kind
from foveate_export.data.lines import read_lines
from foveate_runtime.classifier import Content
from foveate_runtime.images import as_png

MOST_INPUTS = 200  # of a validation set or a folder


@dataclass(frozen=True)
class Sample[Input: Content]:
    name: str
    inputs: Sequence[Input]

    @property
    def filled(self) -> Sequence[Input]:
        return [each for each in self.inputs if each.strip()]


def read_text_sample(path: Path) -> Sample[str]:
    sample = Sample(path.name, read_lines(path))
    if sample.filled:
        return sample
    raise ValueError(f"the sample {path} has no text")


def read_image_sample(folder: Path) -> Sample[bytes]:
    if paths := files_of_kind(folder, "image"):
        spread = paths[:: math.ceil(len(paths) / MOST_INPUTS)]
        return Sample(folder.resolve().name, [path.read_bytes() for path in spread])
    raise ValueError(f"the sample {folder} is not a folder of images")


def validation_sentences(run: Path, language: str) -> Sample[str] | None:
    path = run / f"valid.{language}"
    return Sample(path.name, read_lines(path)[:MOST_INPUTS]) if path.is_file() else None


def validation_examples(run: Path, kind: Kind) -> Sample[Content] | None:
    path = run / "valid.parquet"
    if not path.is_file():
        return None
    examples = LabelledData(path, kind).test_set().read()[:MOST_INPUTS]
    return Sample(path.name, [each.content for each in examples])


def built_in_sentences(language: str) -> Sample[str] | None:
    for file in resources.files(__package__).joinpath("sentences").iterdir():
        if file.name == f"{language.lower()}.txt":
            return Sample("built-in", file.read_text(encoding="utf-8").splitlines())
    return None


def endless_text(tokenizer: Tokenizer, language: str = "en") -> Iterator[int]:
    """Real words: on random tokens a model is so unstable that rounding looks like a fault."""
    sample = built_in_sentences(language) or built_in_sentences("en")
    assert sample
    return cycle(tokenizer.encode(" ".join(sample.inputs), add_special_tokens=False).ids)


def built_in_images(size: int = 256, count: int = 24) -> Sample[bytes]:
    """Overlapping discs of all sizes have the statistics of photographs (Lee et al. 2001)."""
    random = np.random.default_rng(0)
    images = []
    for _ in range(count):
        image, tone = Image.new("RGB", (size, size)), random.uniform(60, 200, 3)
        for radius in np.sort(2 + size * random.random(300) ** 6)[::-1]:
            colour = (tone + random.normal(0, 50) + random.normal(0, 15, 3)).clip(0, 255)
            centre = random.uniform(0, size, 2).tolist()
            ImageDraw.Draw(image).circle(centre, radius, fill=tuple(map(int, colour)))
        images.append(as_png(np.asarray(image)))
    return Sample("built-in", images)
