"""What every engine has: a bounded queue of jobs, and worker threads that feed on it."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from foveate_runtime.errors import InvalidInput, Overloaded, RunFailed
from foveate_runtime.limits import Limits

CLOSED = "the model was closed"
CLOSING_SECONDS = 10  # a worker that takes longer is stuck, and is left behind


@dataclass(eq=False, slots=True, kw_only=True)
class Job[Result]:
    """One input on its way through an engine.

    `done` stays pending until the end, so it can be cancelled at any time. It keeps its callbacks,
    so one that held the job would leave the job's input to the garbage collector.
    """

    done: Future[Result] = field(default_factory=Future)
    submitted_at: float = 0.0
    started_at: float = 0.0
    finished_at: float = 0.0

    def finish(self, result: Result) -> None:
        self.finished_at = time.monotonic()
        with suppress(InvalidStateError):  # it was cancelled, or has failed
            self.done.set_result(result)

    def fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):
            self.done.set_exception(error)


class Engine[AnyJob: Job[Any]]:
    """Each worker is one thread on one core or GPU: ONNX Runtime computes without the GIL."""

    def __init__(self, limits: Limits, workers: Iterable[Callable[[], None]]) -> None:
        self.on_step: Callable[[int], object] = lambda rows: None
        self.limits = limits
        self._waiting: OrderedDict[Future[Any], AnyJob] = OrderedDict()  # by their `done`
        self._reserved = 0
        self._busy_since: dict[int, float] = {}  # by worker, while it takes a step
        self._changed = threading.Condition()
        self._closed = False
        self._workers = [
            threading.Thread(target=work, name="foveate-worker", daemon=True) for work in workers
        ]
        for worker in self._workers:
            worker.start()

    @property
    def waiting(self) -> int:
        return len(self._waiting) + self._reserved

    def is_healthy(self, stuck_seconds: float) -> bool:
        """No worker has died, or spent so long on one step."""
        oldest = min(self._busy_since.copy().values(), default=math.inf)
        alive = all(worker.is_alive() for worker in self._workers)
        return alive and time.monotonic() - oldest < stuck_seconds

    def require_room(self, inputs: int) -> None:
        limit = self.limits.max_queue
        if inputs > limit:
            raise InvalidInput(f"a request holds at most {limit} inputs, not {inputs}")
        if self.waiting + inputs > limit:
            raise Overloaded(f"the queue is full: {self.waiting} of {limit} inputs are waiting")

    def submit(self, jobs: Sequence[AnyJob]) -> None:
        """Accept all of the jobs or none."""
        with self._changed:
            self._admit(len(jobs))
            self.enqueue(jobs)

    def reserve(self, inputs: int) -> None:
        """Admit inputs whose jobs will be enqueued later. Until then they count as waiting."""
        with self._changed:
            self._admit(inputs)
            self._reserved += inputs

    def release(self) -> None:
        """One reserved input has begun."""
        with self._changed:
            self._reserved -= 1

    def enqueue(self, jobs: Sequence[AnyJob]) -> None:
        """Jobs of inputs that have been admitted."""
        with self._changed:
            closed = self._closed
            for job in jobs:
                job.submitted_at = time.monotonic()
                if not (closed or job.done.done()):
                    self._waiting[job.done] = job
                    job.done.add_done_callback(self._forget)
            self._changed.notify(len(jobs))
        for job in jobs if closed else ():
            job.fail(RunFailed(CLOSED))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            waiting = list(self._waiting.values())
            self._changed.notify_all()
        for job in waiting:  # outside the lock, because their callbacks take other locks
            job.fail(RunFailed(CLOSED))
        deadline = time.monotonic() + CLOSING_SECONDS
        for worker in self._workers:
            worker.join(max(0, deadline - time.monotonic()))

    def _await_work(self, has_own: Callable[[], object] = bool) -> bool:
        """A worker calls this before each step, holding the lock. False once it should stop."""
        self._busy_since.pop(threading.get_ident(), None)
        self._changed.wait_for(lambda: self._closed or self._waiting or has_own())
        self._busy_since[threading.get_ident()] = time.monotonic()
        return not self._closed

    def _admit(self, inputs: int) -> None:
        if self._closed:
            raise RunFailed(CLOSED)
        self.require_room(inputs)

    def _forget(self, done: Future[Any]) -> None:
        """A cancelled job gives up its place in the queue at once."""
        with self._changed:
            self._waiting.pop(done, None)
