"""Dynamic batching with no timer: a free worker takes whatever waits, up to a token budget."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

from foveate_runtime.engine import Engine, Job
from foveate_runtime.errors import RunFailed
from foveate_runtime.limits import Limits

logger = logging.getLogger(__name__)


@dataclass(eq=False, slots=True, kw_only=True)
class RowsJob[Row, Result](Job[list[Result]]):
    """Its rows may run in different batches, and each has a result."""

    rows: list[Row]
    taken: int = 0  # rows that workers have started
    results: dict[int, Result] = field(default_factory=dict)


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


class BatchingEngine[AnyRowsJob: RowsJob[Any, Any]](Engine[AnyRowsJob]):
    def __init__(self, graphs: Sequence[Graph], limits: Limits) -> None:
        """A graph for each worker."""
        super().__init__(limits, [partial(self._work, graph) for graph in graphs])

    def _work(self, graph: Graph) -> None:
        while True:
            with self._changed:
                if not self._await_work():
                    return
                parts = self._take(graph)
            self._run(graph, parts)
            self.on_step(len(parts))

    def _take(self, graph: Graph) -> list[Part]:
        """The oldest rows that fit, leaving the other workers their part of a short queue."""
        parts: list[Part] = []
        budget = self.limits.batch_tokens
        for _ in range(math.ceil(len(self._waiting) / self.limits.workers)):
            job = next(iter(self._waiting.values()))
            part = Part(job, job.taken)
            budget -= graph.cost(part.row)
            if parts and budget < 0:
                break
            parts.append(part)
            job.started_at = job.started_at or time.monotonic()
            job.taken += 1
            if job.taken == len(job.rows):
                del self._waiting[job.done]
            else:  # a long text takes turns with the others
                self._waiting.move_to_end(job.done)
                self._changed.notify()
        return parts

    def _run(self, graph: Graph, parts: Sequence[Part]) -> None:
        try:
            outcomes = graph.run([part.row for part in parts])
        except Exception as error:
            if len(parts) > 1:  # alone, only the culprit fails
                for part in parts:
                    self._run(graph, [part])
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
