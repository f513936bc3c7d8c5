"""Continuous batching: which waiting sentences join a worker's batch, and when."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import islice

from foveate_runtime.decoding.batch import Batch, cost
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.job import DecodingJob
from foveate_runtime.engine import CLOSED, Engine
from foveate_runtime.errors import InvalidInput
from foveate_runtime.limits import Limits

# Running sentences wait while new ones are encoded, so only this many (padded) tokens join a step.
JOIN_TOKENS = 1024
JOIN_SHARE = 1 / 24  # of the slots; while a long queue waits, so many are filled at once
CHOICE = 128  # of the oldest jobs


class DecodingEngine(Engine[DecodingJob]):
    def __init__(self, graphs: Sequence[Graphs], limits: Limits) -> None:
        """Graphs for each worker."""
        self._budget = graphs[0].budget(limits.cache_mb * 2**20, limits.max_slots)
        self._batches = [Batch(each, self._budget) for each in graphs]
        super().__init__(limits, [partial(self._work, batch) for batch in self._batches])

    @property
    def slots(self) -> int:
        return self._budget.total.slots * len(self._batches)

    @property
    def slots_in_use(self) -> int:
        return self.slots - sum(batch.free.slots for batch in self._batches)

    def require_fit(self, job: DecodingJob) -> None:
        """A job that no worker could ever take would block the queue."""
        if not self._budget.total.covers(cost(job, self._budget)):
            raise InvalidInput(
                f"a sentence does not fit in a cache of {self.limits.cache_mb} MB with a beam of "
                f"{job.search.size}; lower beam_size or max_tokens"
            )

    def _work(self, batch: Batch) -> None:
        while True:
            with self._changed:
                if not self._await_work(batch.__len__):
                    break
                jobs = self._take(batch)
            for job in jobs:
                if job.on_start:
                    job.on_start(job.done)
            if jobs:
                batch.join(jobs)
            if rows := batch.step():
                self.on_step(rows)
        batch.fail(CLOSED)

    def _take(self, batch: Batch) -> list[DecodingJob]:
        """The oldest job and its like, leaving the other workers their part of a short queue."""
        share = math.ceil(len(self._waiting) / len(self._batches))
        jobs: list[DecodingJob] = []
        free, longest = batch.free, 0
        waiting = list(islice(self._waiting.values(), CHOICE))
        if share > free.slots:
            # The encoder is quickest on many sentences of one length, and a long queue has them.
            if free.slots < self._budget.total.slots * JOIN_SHARE:
                return []
            oldest = len(waiting[0].source)
            waiting.sort(key=lambda job: abs(len(job.source) - oldest))
        for job in waiting[:share]:
            needed = cost(job, self._budget)
            longest = max(longest, len(job.source))
            if not free.covers(needed) or (jobs and longest * (len(jobs) + 1) > JOIN_TOKENS):
                break
            free = free.less(needed)
            jobs.append(job)
        for job in jobs:
            del self._waiting[job.done]
        return jobs
