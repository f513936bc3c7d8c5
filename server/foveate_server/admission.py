"""Whether a model takes a call: judged in tokens, before any work is spent on it."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from foveate_runtime import Overloaded

LARGEST_SHARE = 1 / 8  # of the limit that one call counts for, so that it cannot shut others out
MEMORY_SECONDS = 20  # of the estimate of the model's speed
LEAST_EVIDENCE_SECONDS = 1
# A long sentence takes about twice the typical time, and work on a call that expires is wasted.
BACKLOG_MARGIN = 2


class Admission:
    """For one model. It lives on the event loop, and so needs no lock."""

    def __init__(
        self,
        limit: int,
        is_saturated: Callable[[], bool],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.work = 0  # tokens that wait or run
        self.calls = 0
        self._limit, self._is_saturated, self._clock = limit, is_saturated, clock
        # Calls share the model's time by their weights. This adds up the seconds for each token.
        self._share, self._updated = 0.0, clock()
        self._seconds = self._tokens = 0.0

    def require_room(self) -> None:
        if self.work >= self._limit:
            raise Overloaded(f"the model is overloaded: {self.work} tokens wait or run")

    @contextmanager
    def admitted(self, tokens: int, at_once: float, seconds_left: float | None) -> Iterator[None]:
        """A call of so many `tokens`, which puts no more than `at_once` in other calls' way."""
        self.require_room()
        if seconds_left is not None and self._seconds >= LEAST_EVIDENCE_SECONDS and self.calls:
            needed = (BACKLOG_MARGIN * self.work + tokens) * self._seconds / self._tokens
            if needed > seconds_left:
                raise Overloaded(
                    f"the model is too busy to meet the deadline: the call would take about "
                    f"{needed:.1f} s, and has {seconds_left:.1f} s"
                )
        weight = max(1, int(min(tokens, at_once, self._limit * LARGEST_SHARE)))
        began = self._change(weight, 1)
        try:
            yield
        finally:
            seconds = weight * (self._change(-weight, -1) - began)
        # A half-empty batch is slower for each token, and says nothing of what the model can do.
        if self._is_saturated():
            kept = math.exp(-seconds / MEMORY_SECONDS)
            self._seconds, self._tokens = (
                self._seconds * kept + seconds,
                self._tokens * kept + tokens,
            )

    def _change(self, weight: int, calls: int) -> float:
        now = self._clock()
        self._share += (now - self._updated) / self.work if self.work else 0
        self._updated, self.work, self.calls = now, self.work + weight, self.calls + calls
        return self._share
