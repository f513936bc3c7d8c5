"""What every model that runs in this process has: a bundle, a device and an engine."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Reversible
from contextlib import contextmanager
from itertools import cycle, islice
from os import PathLike
from typing import Any, Self

from foveate_runtime.buckets import Buckets
from foveate_runtime.bundle import Bundle
from foveate_runtime.devices import Device, DeviceChoice, place
from foveate_runtime.engine import Engine, Job
from foveate_runtime.golden import GOLDEN_FILE, verify
from foveate_runtime.limits import DEFAULT_SETTINGS, EngineSettings
from foveate_runtime.manifest import Precision
from foveate_runtime.sessions import Sessions, operators


class Model[AnyJob: Job[Any], Result](ABC):
    """Safe to share between threads: all their inputs run in the same batches.

    A subclass's main method blocks. An event loop calls `prepare`, `running` and `read` instead,
    and awaits each job's `done`.
    """

    engine: Engine[Any]

    def __init__(
        self,
        bundle: str | PathLike[str],
        *,
        precision: Precision | None = None,
        device: DeviceChoice = "auto",
        settings: EngineSettings = DEFAULT_SETTINGS,
    ) -> None:
        self.bundle = Bundle(bundle)
        self._devices, self.precision, self.device_reason = place(
            self.bundle.manifest, device, precision
        )
        self.device = self._devices[0].kind
        self.limits = settings.limits(self._devices)
        self._start()

    @abstractmethod
    def _start(self) -> None:
        """Open the graphs, and start the engine."""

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

    def paced(self, jobs: Iterable[AnyJob], window: int) -> Generator[AnyJob]:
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

    def _workers(self, row_tokens: int = 0) -> list[tuple[Sessions, Device]]:
        """What each worker runs, and where. `row_tokens` is given if all rows have one size."""
        workers = list(islice(cycle(self._devices), self.limits.workers))
        opened = {device: self._open(device, row_tokens) for device in set(workers)}
        return [(opened[device], device) for device in workers]

    def _open(self, device: Device, row_tokens: int) -> Sessions:
        """Checksummed, warmed and checked against the golden outputs."""
        bundle, precision = self.bundle, self.precision
        sessions = bundle.sessions(precision, device)
        golden = bundle.file(GOLDEN_FILE) if GOLDEN_FILE in bundle.manifest.checksums else None
        verify(golden, bundle.manifest.model, precision, sessions, device)
        role, *_ = sessions
        if not (row_tokens and precision == "fp16" and "Conv" in operators(sessions[role])):
            return sessions
        most_rows = max(1, self.limits.batch_tokens // row_tokens)
        return {role: Buckets(lambda: bundle.sessions(precision, device)[role], most_rows)}

    def _submit(self, jobs: list[AnyJob]) -> None:
        self.engine.submit(jobs)

    def _complete(self, jobs: list[AnyJob], timeout: float | None) -> list[Result]:
        deadline = None if timeout is None else time.monotonic() + timeout
        with self.running(jobs):
            for job in jobs:
                job.done.result(None if deadline is None else deadline - time.monotonic())
            return [self.read(job) for job in jobs]


def _cancel(jobs: Reversible[Job[Any]]) -> None:
    for job in reversed(jobs):  # last first, or freed slots would admit the next ones
        job.done.cancel()
