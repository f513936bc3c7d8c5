"""What a caller may ask of a generator, and what comes back."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from foveate_runtime.errors import InvalidInput, require_within

MAX_IMAGES = 100_000  # in one request
MAX_SEED = 2**63 - 1
MAX_LATENT_VALUE = 10  # standard deviations; no draw comes near it


@dataclass(frozen=True, kw_only=True)
class GenerateOptions:
    """Image i of a seed depends on nothing but the seed, i, the label and the truncation."""

    seed: int = field(default_factory=lambda: secrets.randbelow(2**31))
    count: int | None = None  # None: one, or one for each latent
    start: int = 0  # the first image's number
    label: str | int | None = None  # a class's name or number; None: the seed draws each one
    truncation: float | None = None  # latents stay within so many standard deviations
    latents: Sequence[Sequence[float]] = ()  # instead of the seed's
    interpolate: int = 0  # frames between each image and the next

    def __post_init__(self) -> None:
        require_within("seed", self.seed, 0, MAX_SEED)
        require_within("start", self.start, 0, MAX_SEED)
        require_within("count", self.images, 1, MAX_IMAGES)
        if self.truncation is not None:
            require_within("truncation", self.truncation, 0, MAX_LATENT_VALUE)
        if len(self.latents) and self.images != len(self.latents):
            raise InvalidInput(f"with these latents, count must be {len(self.latents)} or unset")
        if len(self.latents) and self.truncation is not None:
            raise InvalidInput("truncation applies to a seed's latents, not to the caller's")
        if self.interpolate and self.images < 2:
            raise InvalidInput(f"to interpolate, count must be from 2 to {MAX_IMAGES}, not 1")
        room = (MAX_IMAGES - self.images) // max(1, self.images - 1)
        require_within("interpolate", self.interpolate, 0, room)

    @property
    def images(self) -> int:
        """Not counting the frames between them."""
        return (len(self.latents) or 1) if self.count is None else self.count

    @property
    def frames(self) -> int:
        return self.images + (self.images - 1) * self.interpolate


@dataclass(frozen=True)
class GeneratedImage:
    png: bytes = field(repr=False)
    label: str  # "" if the model has no classes; between two, the nearer
