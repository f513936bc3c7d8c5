"""Dynamic batching with no timer: a free worker takes whatever waits, up to a token budget."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from foveate_runtime.engine import Engine, EngineSettings, Job, Result
from foveate_runtime.errors import RunFailed

logger = logging.getLogger(__name__)

NOT_FINITE = "the model computed a NaN or an infinity for this input"

Row = TypeVar("Row")


@dataclass(eq=False, slots=True, kw_only=True)
class RowsJob(Job[list[Result]], Generic[Row, Result]):
    """Its rows may run in different batches, and each has a result."""

    rows: list[Row]
    taken: int = 0  # rows that workers have started
    results: dict[int, Result] = field(default_factory=dict)


AnyRowsJob = TypeVar("AnyRowsJob", bound=RowsJob[Any, Any])


class Graph(Protocol):
    def cost(self, row: Any) -> int:
        """In tokens."""

    def run(self, rows: Sequence[Any]) -> Sequence[Any]:
        """A result for each row. Raises RunFailed rather than return a wrong one."""


class Part(NamedTuple):
    job: RowsJob[Any, Any]
    number: int

    @property
    def row(self) -> Any:
        return self.job.rows[self.number]


class BatchingEngine(Engine[AnyRowsJob]):
    def __init__(self, graph: Graph, settings: EngineSettings) -> None:
        self._graph = graph
        super().__init__(settings, [self._work] * settings.workers)

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._await_work():
                    return
                parts = self._take()
            self._run(parts)
            self.on_step(len(parts))

    def _take(self) -> list[Part]:
        """The oldest rows that fit, leaving the other workers their part of a short queue."""
        parts: list[Part] = []
        budget = self.settings.batch_tokens
        for _ in range(math.ceil(len(self._waiting) / self.settings.workers)):
            job = next(iter(self._waiting))
            part = Part(job, job.taken)
            budget -= self._graph.cost(part.row)
            if parts and budget < 0:
                break
            parts.append(part)
            job.started_at = job.started_at or time.monotonic()
            job.taken += 1
            if job.taken == len(job.rows):
                del self._waiting[job]
            else:  # a long text takes turns with the others
                self._waiting.move_to_end(job)
        return parts

    def _run(self, parts: Sequence[Part]) -> None:
        try:
            outcomes = self._graph.run([part.row for part in parts])
        except Exception as error:
            if len(parts) > 1:  # alone, only the culprit fails
                for part in parts:
                    self._run([part])
                return
            if not isinstance(error, RunFailed):
                logger.exception("the model failed")
                error = RunFailed(f"the model failed: {error}")
            outcomes = [error]
        with self._changed:  # other workers may hold other rows of the same job
            for (job, number), outcome in zip(parts, outcomes, strict=True):
                if job.done.done():
                    continue
                if isinstance(outcome, RunFailed):
                    job.fail(outcome)
                    continue
                job.results[number] = outcome
                if len(job.results) == len(job.rows):
                    job.finish([job.results[index] for index in range(len(job.rows))])
