"""What a caller may ask of a translator, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from foveate_runtime.decoding.search import FinishReason
from foveate_runtime.errors import InvalidInput, require_within

MAX_BEAM_SIZE = 16
MAX_LENGTH_PENALTY = 10
MAX_TERMS = 10_000
MAX_TERM_CHARACTERS = 200
MAX_PREFIX_CHARACTERS = 2000
FORMATS = ("text", "html", "markdown")


@dataclass(frozen=True, kw_only=True)
class TranslateOptions:
    beam_size: int = 1
    n_best: int = 1
    length_penalty: float = 1.0
    max_tokens: int | None = None  # None: follows the length of the source
    scores: bool = False  # a beam is always scored; greedy search is faster without
    format: str = "text"
    split_sentences: bool = True  # False: each line, or each block of markup, is one sentence
    glossary: Mapping[str, str] = field(default_factory=dict)  # source term -> its translation
    prefix: str = ""  # the first sentence's translation begins with it
    alignment: bool = False

    def __post_init__(self) -> None:
        require_within("beam_size", self.beam_size, 1, MAX_BEAM_SIZE)
        require_within("n_best (at most beam_size)", self.n_best, 1, self.beam_size)
        require_within(
            "length_penalty", self.length_penalty, -MAX_LENGTH_PENALTY, MAX_LENGTH_PENALTY
        )
        if self.format not in FORMATS:
            raise InvalidInput(f"format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        require_within("the glossary's size", len(self.glossary), 0, MAX_TERMS)
        for term in chain.from_iterable(self.glossary.items()):
            name = f"the length of the glossary's term {term[:40]!r}"
            require_within(name, len(term.strip()), 1, MAX_TERM_CHARACTERS)
        require_within("the prefix's length", len(self.prefix), 0, MAX_PREFIX_CHARACTERS)


class Link(NamedTuple):
    """`text[source_start:source_end]` became `translation[target_start:target_end]`."""

    source_start: int
    source_end: int
    target_start: int
    target_end: int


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
    alignment: tuple[Link, ...] = ()  # one for each word of the translation, if asked for
    incomplete: tuple[Link, ...] = ()  # the sentences that the model did not end itself
    sentences: int = 0  # that the model was given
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
