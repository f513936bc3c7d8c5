"""Dynamic batching with no timer: a free worker takes whatever waits, up to a token budget."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foveate_runtime.classification import ClassifyOptions
from foveate_runtime.classifying.graph import ClassifierGraph, Reading, Row
from foveate_runtime.engine import Engine, EngineSettings, Job
from foveate_runtime.errors import RunFailed
from foveate_runtime.images import Box

logger = logging.getLogger(__name__)


@dataclass(eq=False, slots=True)
class ClassifyingJob(Job[list[Reading]]):
    content: str | bytes
    rows: list[Row]
    options: ClassifyOptions
    box: Box | None = None
    taken: int = 0  # rows that workers have started
    readings: dict[int, Reading] = field(default_factory=dict)


class Part(NamedTuple):
    job: ClassifyingJob
    number: int

    @property
    def row(self) -> Row:
        return self.job.rows[self.number]


class ClassifyingEngine(Engine[ClassifyingJob]):
    def __init__(self, graph: ClassifierGraph, settings: EngineSettings) -> None:
        self._graph = graph
        super().__init__(settings, [self._work] * settings.workers)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._waiting)
                if self._closed:
                    return
                parts = self._take()
            self._run(parts)
            self.on_step(len(parts))

    def _take(self) -> list[Part]:
        """The oldest rows that fit, leaving the other workers their part of a short queue."""
        parts: list[Part] = []
        budget = self.settings.batch_tokens
        for _ in range(math.ceil(self.waiting / self.settings.workers)):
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
        outcomes: Sequence[Reading | RunFailed]
        try:
            outcomes = [_checked(each) for each in self._graph.run([part.row for part in parts])]
        except Exception as error:
            if len(parts) > 1:  # alone, only the culprit fails
                for part in parts:
                    self._run([part])
                return
            logger.exception("the classifier failed")
            outcomes = [RunFailed(f"the classifier failed: {error}")]
        with self._changed:  # other workers may hold other rows of the same job
            for (job, number), outcome in zip(parts, outcomes, strict=True):
                if job.done.done():
                    continue
                if isinstance(outcome, RunFailed):
                    job.fail(outcome)
                    continue
                job.readings[number] = outcome
                if len(job.readings) == len(job.rows):
                    job.finish([job.readings[index] for index in range(len(job.rows))])


def _checked(reading: Reading) -> Reading | RunFailed:
    if np.isfinite(reading.scores).all():
        return reading
    return RunFailed("the model computed a NaN or an infinity for this input")
