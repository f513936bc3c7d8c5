"""What a caller may ask of a translator, and what comes back."""

from dataclasses import dataclass

from foveate_runtime.decoding.search import FinishReason
from foveate_runtime.errors import InvalidInput

MAX_BEAM_SIZE = 16
MAX_LENGTH_PENALTY = 10


def require_within(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InvalidInput(f"{name} must be from {low} to {high}, not {value}")


@dataclass(frozen=True, kw_only=True)
class TranslateOptions:
    beam_size: int = 1
    n_best: int = 1
    length_penalty: float = 1.0
    max_tokens: int | None = None  # None: follows the length of the source
    scores: bool = False  # a beam is always scored; greedy search is faster without

    def __post_init__(self) -> None:
        require_within("beam_size", self.beam_size, 1, MAX_BEAM_SIZE)
        require_within("n_best (at most beam_size)", self.n_best, 1, self.beam_size)
        require_within(
            "length_penalty", self.length_penalty, -MAX_LENGTH_PENALTY, MAX_LENGTH_PENALTY
        )


@dataclass(frozen=True)
class Alternative:
    text: str
    finish_reason: FinishReason
    score: float


@dataclass(frozen=True, kw_only=True)
class Translation:
    text: str
    finish_reason: FinishReason
    score: float | None = None
    alternatives: tuple[Alternative, ...] = ()  # the runners-up, best first
    source_tokens: int = 0
    target_tokens: int = 0
    # Each is counted from submission.
    queue_seconds: float = 0.0
    first_token_seconds: float = 0.0
    total_seconds: float = 0.0


@dataclass(frozen=True)
class Piece:
    """Text to append to a streamed translation. The last piece holds the whole result."""

    text: str
    translation: Translation | None = None
