"""Images as a network is trained on them: read as serving reads them, then varied."""

import math
import tempfile
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from foveate_export.data.bucketing import Indices
from foveate_export.data.labelled import Example
from foveate_export.training.settings import ImageTraining
from foveate_runtime.errors import InvalidInput
from foveate_runtime.images import Pixels, as_png, read_picture
from foveate_runtime.manifest import ImageSpec


class Pictures:
    """Decoded once, into a temporary file: a large set need not fit in memory."""

    def __init__(
        self, examples: Sequence[Example], spec: ImageSpec, settings: ImageTraining
    ) -> None:
        self._settings = settings
        with tempfile.TemporaryFile() as file:
            shape = len(examples), spec.size, spec.size, 3
            self._pixels = np.memmap(file, np.uint8, "w+", shape=shape)
        for index, example in enumerate(tqdm(examples, unit="image", disable=None, leave=False)):
            self._pixels[index] = read_pixels(example, spec)

    def batches(self, seed: Sequence[int]) -> list[Indices]:
        order = np.random.default_rng(seed).permutation(len(self._pixels))
        return np.array_split(order, math.ceil(len(order) / self._settings.batch_size))

    def pixels(self, indices: Indices, device: torch.device) -> Tensor:
        return torch.from_numpy(self._pixels[indices]).to(device)

    def scores(self, network: nn.Module, indices: Indices, device: torch.device) -> Tensor:
        pixels = self.pixels(indices, device)
        scores: Tensor = network(augment(pixels, self._settings) if network.training else pixels)[0]
        return scores


def square(size: int) -> ImageSpec:
    """A generator learns the middle of each image: squeezing would teach it distorted shapes."""
    return ImageSpec(size=size, shortest_edge=size, tokens=1)


def read_pixels(example: Example, spec: ImageSpec) -> Pixels:
    try:
        return read_picture(example.as_bytes(), spec).pixels
    except InvalidInput as error:
        raise ValueError(f"{example.where}: {error}") from error


def shrink(example: Example, spec: ImageSpec) -> Example:
    return example._replace(stored=as_png(read_pixels(example, spec)))


def augment(pixels: Tensor, settings: ImageTraining) -> Tensor:
    """Shift, mirror and blot each of [batch, size, size, 3] at random."""
    batch, size, device = len(pixels), pixels.shape[1], pixels.device
    places = torch.arange(size, device=device)
    reach = round(settings.shift * size)
    shifted = places + torch.randint(-reach, reach + 1, (2, batch, 1), device=device)
    rows, columns = size - 1 - (size - 1 - shifted.abs()).abs()  # reflected at the edges
    if settings.flip:
        columns = columns.where(torch.rand(batch, 1, device=device) < 0.5, columns.flip(1))
    images = torch.arange(batch, device=device)[:, None, None]
    pixels = pixels[images, rows[:, :, None], columns[:, None]]
    centres = size * torch.rand(2, batch, 1, device=device)
    down, across = (places - centres).abs() < settings.erase * size / 2
    return pixels.masked_fill((down[:, :, None] & across[:, None])[..., None], 128)
