"""One worker's running batch: sentences join and leave between steps."""

import logging
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveate_runtime.decoding.budget import Budget, Share
from foveate_runtime.decoding.cache import Cache, Floats, Row
from foveate_runtime.decoding.graphs import Graphs, Stepper
from foveate_runtime.decoding.job import DecodingJob
from foveate_runtime.errors import RunFailed

logger = logging.getLogger(__name__)


def cost(job: DecodingJob, budget: Budget) -> Share:
    return budget.cost(job.search.size, len(job.source), job.search.max_tokens)


class Prediction(NamedTuple):
    """A step's result, by slot."""

    candidates: list[list[tuple[int, float]]]  # best first; none where the logits are not finite
    logits: Floats
    attention: dict[int, Floats]  # of the rows that asked for it


class Batch:
    def __init__(self, graphs: Graphs, budget: Budget) -> None:
        self.free = budget.total
        self._graphs = graphs
        self._budget = budget
        self._cache = Cache(graphs.spec, budget.total.slots)
        self._stepper = Stepper(graphs, self._cache)
        self._rows: dict[DecodingJob, list[Row]] = {}  # in the order of each job's beams

    def __len__(self) -> int:
        return len(self._rows)

    def join(self, jobs: Sequence[DecodingJob]) -> None:
        """Encode jobs that `free` has room for."""
        started_at = time.monotonic()
        try:
            encoded = self._graphs.encode([job.source for job in jobs])
        except Exception as error:
            if len(jobs) == 1:
                logger.exception("the encoder failed")
                jobs[0].fail(RunFailed(f"the encoder failed: {error}"))
            else:  # alone, only the culprit fails
                for job in jobs:
                    self.join([job])
            return
        for job, states in zip(jobs, encoded, strict=True):
            job.started_at = started_at
            self._rows[job] = [self._cache.add(len(job.source), states)]
            self.free = self.free.less(cost(job, self._budget))

    def step(self) -> int:
        """Advance every sentence by one token. Returns the number of rows that ran."""
        for job in [job for job in self._rows if job.done.cancelled()]:
            self._leave(job)
        rows = self._cache.compact()
        if not rows:
            return 0
        try:
            prediction = self._predict(rows)
            now = time.monotonic()
            for job, beams in list(self._rows.items()):
                job.first_token_at = job.first_token_at or now
                self._advance(job, [row.slot for row in beams], prediction)
        except Exception as error:
            logger.exception("a decoding step failed")
            self.fail(f"a decoding step failed: {error}")
        return len(rows)

    def fail(self, reason: str) -> None:
        for job in list(self._rows):
            self._leave(job)
            job.fail(RunFailed(reason))

    def _predict(self, rows: Sequence[Row]) -> Prediction:
        scored = [job for job in self._rows if job.search.scored]
        ranked_slots = [row.slot for job in scored for row in self._rows[job]]
        top_k = max((job.search.candidates_needed for job in scored), default=1)
        watched = [row for job, beams in self._rows.items() if job.search.attends for row in beams]
        output = self._stepper.step(rows, ranked_slots, top_k, watched)

        # Unscored rows skip the softmax, and NumPy's argmax is far faster than ONNX Runtime's.
        # It prefers a NaN to any number, so the winner's logit vouches for the whole row.
        winners = output.logits.argmax(axis=1)
        logits = output.logits[np.arange(len(rows)), winners]
        candidates = [
            [(token, 0.0)] if math.isfinite(logit) else []
            for token, logit in zip(winners.tolist(), logits.tolist(), strict=True)
        ]
        for slot, tokens, log_probabilities in zip(
            ranked_slots,
            output.top_tokens.tolist(),
            output.top_log_probabilities.tolist(),
            strict=True,
        ):
            if candidates[slot]:
                candidates[slot] = list(zip(tokens, log_probabilities, strict=True))
        attention = dict(zip((row.slot for row in watched), output.attention, strict=True))
        return Prediction(candidates, output.logits, attention)

    def _advance(self, job: DecodingJob, slots: list[int], prediction: Prediction) -> None:
        candidates = [prediction.candidates[slot] for slot in slots]
        if not all(candidates):
            self._leave(job)
            job.fail(RunFailed("the model computed a NaN or an infinity for this text"))
            return
        parents = job.search.advance(
            candidates,
            [prediction.logits[slot] for slot in slots],
            [prediction.attention[slot] for slot in slots] if job.search.attends else (),
        )
        if job.on_tokens:
            job.on_tokens(job.search.settled())
        if not parents:
            self._leave(job)
            job.finish(job.search.best())
            return
        if job.search.size > 1:
            self._rows[job] = self._reorder(self._rows[job], parents)
        for row, beam in zip(self._rows[job], job.search.beams, strict=True):
            row.token = beam.tokens[-1]

    def _reorder(self, rows: list[Row], parents: list[int]) -> list[Row]:
        """A parent's first child takes over its row; the others are copied over childless rows."""
        childless = [row for index, row in enumerate(rows) if index not in parents]
        children: list[Row] = []
        for parent in (rows[index] for index in parents):
            if parent not in children:
                children.append(parent)
            elif childless:
                children.append(self._cache.overwrite(childless.pop(), parent))
            else:
                children.append(self._cache.fork(parent))
        for row in childless:  # a guided search narrows while it writes what it owes
            self._cache.remove(row)
        return children

    def _leave(self, job: DecodingJob) -> None:
        for row in self._rows.pop(job):
            self._cache.remove(row)
        self.free = self.free.plus(cost(job, self._budget))
