"""What the generator is fed for each frame of a request."""

import hashlib
from collections.abc import Iterator
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.errors import InvalidInput
from foveate_runtime.generation import MAX_LATENT_VALUE, GenerateOptions
from foveate_runtime.manifest import GenerationSpec

NORMAL = NormalDist()
LISTED_LABELS = 20

Latent = NDArray[np.float32]


class Frame(NamedTuple):
    latent: Latent
    classes: tuple[int, int]
    blend: float = 0  # from the first class to the second

    @property
    def nearest_class(self) -> int:
        return self.classes[self.blend > 0.5]


def frames(spec: GenerationSpec, options: GenerateOptions) -> Iterator[Frame]:
    """Checks the request at once, and then draws each frame as it is asked for."""
    chosen = None if options.label is None else _class_number(str(options.label), spec.labels)
    given = [_checked(options, index, spec.latent_size) for index in range(len(options.latents))]

    def image(index: int) -> Frame:
        share, *shares = _uniform(options.seed, options.start + index, 1 + spec.latent_size)
        number = int(share * len(spec.labels)) if chosen is None else chosen
        return Frame(given[index] if given else _normal(shares, options.truncation), (number,) * 2)

    images = map(image, range(options.images))
    return _interpolated(images, options.interpolate) if options.interpolate else images


def _uniform(seed: int, number: int, size: int) -> list[float]:
    # A hash, because NumPy's and PyTorch's random streams may change between their releases.
    digest = hashlib.shake_128(f"{seed} {number}".encode()).digest(4 * size)
    shares: list[float] = ((np.frombuffer(digest, "<u4") + 0.5) / 2**32).tolist()
    return shares


def _normal(shares: list[float], truncation: float | None) -> Latent:
    """By quantile, so that truncation changes an image gradually instead of drawing another."""
    if truncation is not None:
        tail = NORMAL.cdf(-truncation)
        shares = [tail + share * (1 - 2 * tail) for share in shares]
    return np.fromiter(map(NORMAL.inv_cdf, shares), np.float32)


def _interpolated(images: Iterator[Frame], between: int) -> Iterator[Frame]:
    for index, (first, last) in enumerate(pairwise(images)):
        if index == 0:
            yield first
        for step in range(1, between + 1):
            blend = step / (between + 1)
            latent = _along_arc(first.latent, last.latent, blend)
            yield Frame(latent, (first.classes[0], last.classes[0]), blend)
        yield last


def _along_arc(first: Latent, last: Latent, blend: float) -> Latent:
    """A straight line would pass through short latents, which training never drew."""
    point = (1 - blend) * first + blend * last
    length = (1 - blend) * np.linalg.norm(first) + blend * np.linalg.norm(last)
    return np.asarray(point * (length / (np.linalg.norm(point) or 1)), np.float32)


def _class_number(label: str, labels: tuple[str, ...]) -> int:
    if not labels:
        raise InvalidInput("this model has no classes, so label must be unset")
    for names in ([each.casefold() for each in labels], list(map(str, range(len(labels))))):
        if label.casefold() in names:
            return names.index(label.casefold())
    listed = ", ".join(labels[:LISTED_LABELS]) + (", ..." if len(labels) > LISTED_LABELS else "")
    raise InvalidInput(
        f"label must be a number from 0 to {len(labels) - 1} or one of {listed}; not {label[:50]!r}"
    )


def _checked(options: GenerateOptions, index: int, size: int) -> Latent:
    if len(values := options.latents[index]) != size:
        raise InvalidInput(f"a latent must have {size} values, not {len(values)}", index)
    latent = np.array(values, np.float64)
    if not (np.abs(latent) <= MAX_LATENT_VALUE).all():
        limit = MAX_LATENT_VALUE
        raise InvalidInput(f"a latent's values must be from -{limit} to {limit}", index)
    return latent.astype(np.float32)
