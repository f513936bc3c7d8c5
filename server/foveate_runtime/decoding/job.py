"""One sentence on its way through the decoding engine."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from foveate_runtime.decoding.search import Hypothesis, Search
from foveate_runtime.engine import Job


@dataclass(eq=False, slots=True)
class DecodingJob(Job[list[Hypothesis]]):
    source: list[int]
    search: Search
    on_tokens: Callable[[Sequence[int]], object] | None = None
    on_start: Callable[[Future[Any]], object] | None = None  # it is given `done`
    first_token_at: float = 0.0

    def __post_init__(self) -> None:
        if not self.source:  # given nothing, a model would invent a sentence
            self.finish([])
