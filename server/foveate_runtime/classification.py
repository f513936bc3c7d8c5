"""What a caller may ask of a classifier, and what comes back."""

from dataclasses import dataclass

from foveate_runtime.errors import InvalidInput
from foveate_runtime.images import Box


@dataclass(frozen=True, kw_only=True)
class ClassifyOptions:
    top_k: int = 5  # or all labels, if there are fewer
    attention: bool = False

    def __post_init__(self) -> None:
        if self.top_k < 1:
            raise InvalidInput(f"top_k must be 1 or more, not {self.top_k}")


@dataclass(frozen=True)
class Prediction:
    label: str
    probability: float


@dataclass(frozen=True)
class Span:
    """`text[start:end]` is a word, and `weight` its share of the attention."""

    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class HeatMap:
    weights: tuple[tuple[float, ...], ...]  # rows of a grid; they add up to 1
    box: Box  # what the grid covers
    overlay: bytes  # a JPEG of the weights over the image


@dataclass(frozen=True, kw_only=True)
class Classification:
    predictions: tuple[Prediction, ...]  # the likeliest first
    windows: int
    tokens: int  # 0 for an image
    spans: tuple[Span, ...] = ()
    heat_map: HeatMap | None = None
    # Each is counted from submission.
    queue_seconds: float
    total_seconds: float

    @property
    def label(self) -> str:
        return self.predictions[0].label

    @property
    def probability(self) -> float:
        return self.predictions[0].probability
