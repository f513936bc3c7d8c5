"""A request's sentences, queued a few at a time, so that other requests' sentences go between."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from foveate_runtime.decoding.engine import DecodingEngine
from foveate_runtime.decoding.job import DecodingJob
from foveate_runtime.documents.document import Document
from foveate_runtime.errors import InvalidInput

QUEUED_SENTENCES = 32  # of one request


class Feed:
    def __init__(self, engine: DecodingEngine, documents: Sequence[Document]) -> None:
        """The engine admits all of the documents, or none."""
        engine.reserve(len(documents))
        self._engine = engine
        self._lock = threading.Lock()
        self._queued: set[Future[Any]] = set()  # each job's `done`
        self._jobs: Iterator[DecodingJob] | None = self._all_jobs(documents)
        now = time.monotonic()
        for document in documents:
            document.submitted_at = now
        self._top_up()

    def _all_jobs(self, documents: Sequence[Document]) -> Iterator[DecodingJob]:
        for index, document in enumerate(documents):
            self._engine.release()
            try:
                for job in document.jobs(self._requeue):
                    self._engine.require_fit(job)
                    yield job
            except InvalidInput as error:
                document.abandon(InvalidInput(str(error), index))
            except Exception as error:
                document.abandon(error)

    def _requeue(self, job: DecodingJob) -> None:
        self._engine.require_fit(job)
        self._engine.enqueue([job])

    def _left_queue(self, done: Future[Any]) -> None:
        self._queued.discard(done)
        self._top_up()

    def _top_up(self) -> None:
        """One thread does it at a time. The others go on, and it looks again as it leaves."""
        while self._jobs and len(self._queued) < QUEUED_SENTENCES and self._lock.acquire(False):
            try:
                self._queue_more()
            finally:
                self._lock.release()

    def _queue_more(self) -> None:
        jobs = []
        while self._jobs and len(self._queued) < QUEUED_SENTENCES:
            if job := next(self._jobs, None):
                self._queued.add(job.done)
                job.on_start = self._left_queue
                job.done.add_done_callback(self._left_queue)
                jobs.append(job)
            else:
                self._jobs = None
        self._engine.enqueue(jobs)
