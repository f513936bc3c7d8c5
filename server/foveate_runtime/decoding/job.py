"""One sentence on its way through the engine."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from foveate_runtime.decoding.search import Hypothesis, Search


@dataclass(eq=False, slots=True)
class Job:
    """`done` stays pending until the end, so it can be cancelled at any step."""

    source: list[int]
    search: Search
    on_tokens: Callable[[Sequence[int]], object] | None = None
    done: Future[list[Hypothesis]] = field(default_factory=Future)
    submitted_at: float = 0.0
    started_at: float = 0.0
    first_token_at: float = 0.0
    finished_at: float = 0.0

    def finish(self) -> None:
        self.finished_at = time.monotonic()
        if self.done.set_running_or_notify_cancel():
            self.done.set_result(self.search.best())

    def fail(self, error: Exception) -> None:
        if self.done.set_running_or_notify_cancel():
            self.done.set_exception(error)
