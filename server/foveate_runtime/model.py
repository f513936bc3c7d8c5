"""What every model that runs in this process has: a bundle, a precision and an engine."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Reversible
from contextlib import contextmanager
from os import PathLike
from typing import Any, Generic, Self

from foveate_runtime.bundle import Bundle
from foveate_runtime.engine import AnyJob, Engine, Result
from foveate_runtime.golden import GOLDEN_FILE, verify
from foveate_runtime.manifest import Precision
from foveate_runtime.sessions import DEVICE, InferenceSession


class Model(ABC, Generic[AnyJob, Result]):
    """Safe to share between threads: all their inputs run in the same batches.

    A subclass's main method blocks. An event loop calls `prepare`, `running` and `read` instead,
    and awaits each job's `done`.
    """

    engine: Engine[Any]

    def __init__(self, bundle: str | PathLike[str], precision: Precision | None) -> None:
        self.bundle = Bundle(bundle)
        self.precision = precision or self.bundle.manifest.default_precision
        self.device = DEVICE

    @abstractmethod
    def read(self, job: AnyJob) -> Result:
        """Wait for a job. Returns its result, or raises the error that ended it."""

    @contextmanager
    def running(self, jobs: list[AnyJob]) -> Iterator[list[AnyJob]]:
        """Submit the jobs, and cancel those that are unfinished when the block is left."""
        self._submit(jobs)
        try:
            yield jobs
        finally:
            _cancel(jobs)

    def paced(self, jobs: Iterable[AnyJob], window: int) -> Generator[AnyJob, None, None]:
        """Yield the jobs in order, with `window` of them submitted. Closing cancels those."""
        submitted: deque[AnyJob] = deque()
        try:
            for job in jobs:
                submitted.append(job)
                self.engine.submit([job])
                if len(submitted) == window:
                    yield submitted[0]
                    submitted.popleft()
            yield from submitted
        finally:
            _cancel(submitted)

    def close(self) -> None:
        """Stop the workers. Unfinished requests fail."""
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_sessions(self) -> dict[str, InferenceSession]:
        """Checksummed, warmed and checked against the golden outputs."""
        bundle, sessions = self.bundle, self.bundle.sessions(self.precision)
        golden = bundle.file(GOLDEN_FILE) if GOLDEN_FILE in bundle.manifest.checksums else None
        verify(golden, bundle.manifest.model, self.precision, sessions)
        return sessions

    def _submit(self, jobs: list[AnyJob]) -> None:
        self.engine.submit(jobs)

    def _complete(self, jobs: list[AnyJob], timeout: float | None) -> list[Result]:
        deadline = None if timeout is None else time.monotonic() + timeout
        with self.running(jobs):
            for job in jobs:
                job.done.result(None if deadline is None else deadline - time.monotonic())
            return [self.read(job) for job in jobs]


def _cancel(jobs: Reversible[AnyJob]) -> None:
    for job in reversed(jobs):  # last first, or freed slots would admit the next ones
        job.done.cancel()
