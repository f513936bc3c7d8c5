"""One worker's running batch: sentences join and leave between steps."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from foveate_runtime.decoding.budget import Budget, Share
from foveate_runtime.decoding.cache import Row
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.job import DecodingJob
from foveate_runtime.decoding.prediction import RowLogits
from foveate_runtime.decoding.search import Beam, common_start
from foveate_runtime.decoding.stepper import Stepper
from foveate_runtime.errors import NOT_FINITE, RunFailed

logger = logging.getLogger(__name__)


def cost(job: DecodingJob, budget: Budget) -> Share:
    return budget.cost(job.search.size, len(job.source), job.search.max_tokens)


class Batch:
    def __init__(self, graphs: Graphs, budget: Budget) -> None:
        self.free = budget.total
        self._budget = budget
        self._stepper = Stepper(graphs, budget.total.slots)
        self._cache = self._stepper.cache
        self._rows: dict[DecodingJob, list[Row]] = {}  # in the order of each job's beams
        self._ended: deque[Future[Any]] = deque()  # other threads add those that they cancel

    def __len__(self) -> int:
        return len(self._rows)

    def join(self, jobs: Sequence[DecodingJob]) -> None:
        """Encode jobs that `free` has room for."""
        if len(jobs) > 1:
            with suppress(Exception):  # alone, only the culprit fails
                self._start(jobs)
                return
        for job in jobs:
            try:
                self._start([job])
            except Exception as error:
                logger.exception("the encoder failed")
                job.fail(RunFailed(f"the encoder failed: {error}"))

    def step(self) -> int:
        """Advance every sentence by one token. Returns the number of rows that ran."""
        if ended := {self._ended.popleft() for _ in range(len(self._ended))}:
            for job in [job for job in self._rows if job.done in ended]:
                self._leave(job)
        rows = self._cache.compact()
        if not rows:
            return 0
        try:
            self._advance_all(rows)
        except Exception as error:
            logger.exception("a decoding step failed")
            self.fail(f"a decoding step failed: {error}")
        return len(rows)

    def fail(self, reason: str) -> None:
        for job in list(self._rows):
            self._fail(job, reason)

    def _start(self, jobs: Sequence[DecodingJob]) -> None:
        started_at = time.monotonic()
        for job, row in zip(jobs, self._stepper.add([job.source for job in jobs]), strict=True):
            job.started_at = started_at
            job.done.add_done_callback(self._ended.append)
            self._rows[job] = [row]
            self.free = self.free.less(cost(job, self._budget))

    def _advance_all(self, rows: Sequence[Row]) -> None:
        scored = {job: beams for job, beams in self._rows.items() if job.search.scored}
        asked = {
            row.slot: tokens
            for job, beams in scored.items()
            for row, tokens in zip(beams, job.search.asks(), strict=False)
        }
        watched = [row for job, beams in self._rows.items() if job.search.attends for row in beams]
        prediction, attention = self._stepper.step(rows, asked, watched)

        candidates = prediction.winners()  # unscored rows skip the softmax
        if slots := [
            row.slot for beams in scored.values() for row in beams if candidates[row.slot]
        ]:
            count = max(job.search.candidates_needed for job in scored)
            for slot, ranked in zip(slots, prediction.ranked(slots, count), strict=True):
                candidates[slot] = ranked
        now = time.monotonic()
        for job, beams in list(self._rows.items()):
            job.first_token_at = job.first_token_at or now
            first = candidates[beams[0].slot]
            if first and job.search.take_routinely(token := first[0][0]):
                beams[0].token = token
                if job.on_tokens:
                    job.on_tokens(job.search.settled())
                continue
            if not all(own := [candidates[row.slot] for row in beams]):
                self._fail(job, NOT_FINITE)
                continue
            logits = [RowLogits(prediction, row.slot) for row in beams]
            weights = [attention[row.slot] for row in beams] if job.search.attends else ()
            before = job.search.beams
            self._follow(job, before, job.search.advance(own, logits, weights))

    def _follow(self, job: DecodingJob, before: list[Beam], parents: list[int]) -> None:
        """Give the rows of the beams `before` to their children."""
        if job.on_tokens:
            job.on_tokens(job.search.settled())
        if not parents:
            self._leave(job)
            job.finish(job.search.best())
            return
        if job.search.size > 1:
            self._rows[job] = self._reorder(self._rows[job], before, parents)
        for row, beam in zip(self._rows[job], job.search.beams, strict=True):
            row.token = beam.tokens[-1]

    def _reorder(self, rows: list[Row], beams: list[Beam], parents: list[int]) -> list[Row]:
        """A parent's first child takes over its row; the others are copied over childless rows."""
        childless = [index for index in range(len(rows)) if index not in parents]
        children: list[Row] = []
        for parent in parents:
            if rows[parent] not in children:
                children.append(rows[parent])
            elif childless:
                spare = childless.pop()
                shared = common_start([beams[spare].tokens, beams[parent].tokens])
                agreed = 1 + len(shared)  # with the start token
                children.append(self._cache.overwrite(rows[spare], rows[parent], agreed))
            else:
                children.append(self._cache.fork(rows[parent]))
        for spare in childless:  # a guided search narrows while it writes what it owes
            self._cache.remove(rows[spare])
        return children

    def _fail(self, job: DecodingJob, reason: str) -> None:
        self._leave(job, spoiled=True)
        job.fail(RunFailed(reason))

    def _leave(self, job: DecodingJob, spoiled: bool = False) -> None:
        for row in self._rows.pop(job):
            self._cache.remove(row, spoiled)
        self.free = self.free.plus(cost(job, self._budget))
