"""A bounded queue, and the worker threads that feed their batches from it."""

import math
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from itertools import islice

from foveate_runtime.decoding.batch import Batch, cost
from foveate_runtime.decoding.budget import Budget
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.job import Job
from foveate_runtime.errors import InvalidInput, Overloaded, RunFailed

# Running sentences wait while new ones are encoded, so only this many (padded) tokens join a step.
JOIN_TOKENS = 1024
CLOSED = "the translator was closed"


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class EngineSettings:
    workers: int = field(default_factory=usable_cores)
    max_slots: int = 128  # rows in a worker's batch; a beam of 4 takes 4
    cache_mb: int = 512  # the most that a worker's caches may hold
    max_queue: int = 4096  # sentences waiting for a slot

    def __post_init__(self) -> None:
        for setting in fields(self):
            if getattr(self, setting.name) < 1:
                raise ValueError(f"{setting.name} must be 1 or more")


class Engine:
    """Each worker is one thread on one core: ONNX Runtime releases the GIL while it computes."""

    def __init__(self, graphs: Graphs, settings: EngineSettings) -> None:
        self.on_step: Callable[[int], object] = lambda rows: None
        self.settings = settings
        self._budget = Budget.of(graphs.spec, settings.cache_mb * 2**20, settings.max_slots)
        self._waiting: OrderedDict[Job, None] = OrderedDict()
        self._changed = threading.Condition()
        self._closed = False
        self._batches = [Batch(graphs, self._budget) for _ in range(settings.workers)]
        self._workers = [
            threading.Thread(target=self._work, args=[batch], name="foveate-worker", daemon=True)
            for batch in self._batches
        ]
        for worker in self._workers:
            worker.start()

    @property
    def slots(self) -> int:
        return self._budget.total.slots * len(self._batches)

    @property
    def slots_in_use(self) -> int:
        return self.slots - sum(batch.free.slots for batch in self._batches)

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def require_room(self, sentences: int) -> None:
        limit = self.settings.max_queue
        if sentences > limit:
            raise InvalidInput(f"a request holds at most {limit} texts, not {sentences}")
        if self.waiting + sentences > limit:
            raise Overloaded(f"the queue is full: {self.waiting} of {limit} texts are waiting")

    def submit(self, jobs: Sequence[Job]) -> None:
        """Accept all of the jobs or none. One with no source finishes at once, with no result."""
        for index, job in enumerate(jobs):
            self._require_fit(job, index)
        with self._changed:
            if self._closed:
                raise RunFailed(CLOSED)
            self.require_room(len(jobs))
            for job in jobs:
                job.submitted_at = time.monotonic()
                if job.source:
                    self._waiting[job] = None
                    job.done.add_done_callback(partial(self._forget, job))
                else:
                    job.finish()
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for job in list(self._waiting):
                job.fail(RunFailed(CLOSED))
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    def _require_fit(self, job: Job, index: int) -> None:
        total = self._budget.total
        if job.search.size > total.slots:
            raise InvalidInput(f"beam_size must be at most {total.slots}, a worker's slot count")
        if not total.covers(cost(job, self._budget)):
            raise InvalidInput(
                f"the text does not fit in a cache of {self.settings.cache_mb} MB with a beam of "
                f"{job.search.size}; split it, or lower beam_size or max_tokens",
                index,
            )

    def _forget(self, job: Job, _: object) -> None:
        """A cancelled job gives up its place in the queue at once."""
        with self._changed:
            self._waiting.pop(job, None)

    def _work(self, batch: Batch) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._waiting or batch)
                if self._closed:
                    break
                jobs = self._take(batch)
            if jobs:
                batch.join(jobs)
            if rows := batch.step():
                self.on_step(rows)
        batch.fail(CLOSED)

    def _take(self, batch: Batch) -> list[Job]:
        """The oldest jobs that fit, leaving the other workers their part of a short queue."""
        jobs: list[Job] = []
        free, longest = batch.free, 0
        for job in islice(self._waiting, math.ceil(self.waiting / len(self._batches))):
            needed = cost(job, self._budget)
            longest = max(longest, len(job.source))
            if not free.covers(needed) or (jobs and longest * (len(jobs) + 1) > JOIN_TOKENS):
                break
            free = free.less(needed)
            jobs.append(job)
        for job in jobs:
            del self._waiting[job]
        return jobs
