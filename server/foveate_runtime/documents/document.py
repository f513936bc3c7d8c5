"""A text on its way through a translator: sentences finish in any order, and are joined."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial

from foveate_runtime.decoding.job import DecodingJob
from foveate_runtime.decoding.search import FinishReason, Hypothesis
from foveate_runtime.documents.sentence import Sentence
from foveate_runtime.engine import Job
from foveate_runtime.errors import InvalidInput, RunFailed
from foveate_runtime.translation import Alternative, Link, TranslateOptions, Translation

logger = logging.getLogger(__name__)


@dataclass
class Version:
    """The document, made of each sentence's best hypothesis, or of each one's second best..."""

    parts: list[str] = field(default_factory=list)
    length: int = 0
    tokens: int = 0
    scores: list[tuple[float, int]] = field(default_factory=list)  # each with its weight
    finish_reason: FinishReason = FinishReason.END
    alignment: list[Link] = field(default_factory=list)
    incomplete: list[Link] = field(default_factory=list)

    def add(self, sentence: Sentence, hypothesis: Hypothesis | None) -> None:
        text, links = sentence.write(hypothesis)
        start = self.length + len(sentence.lead)
        self.parts.append(sentence.lead + text)
        self.length = start + len(text)
        self.alignment += [Link(a, b, start + c, start + d) for a, b, c, d in links]
        if hypothesis:
            self.tokens += len(hypothesis.tokens)
            self.scores.append((hypothesis.score, len(hypothesis.tokens) + 1))
            if hypothesis.finish_reason is not FinishReason.END:
                draft, self.finish_reason = sentence.draft, hypothesis.finish_reason
                edges = draft.block.edges
                self.incomplete.append(
                    Link(edges[draft.start], edges[draft.end], start, self.length)
                )

    @property
    def score(self) -> float:
        total = sum(weight for _, weight in self.scores)
        return sum(score * (weight / total) for score, weight in self.scores)


class Document(Job[Translation]):
    def __init__(
        self,
        sentences: Generator[Sentence, None, str],
        options: TranslateOptions,
        on_text: Callable[[str], object] | None,
    ) -> None:
        """Workers call `on_text` with each piece of the result."""
        super().__init__()
        self._sentences, self._on_text = sentences, on_text
        self._scored = options.scores or options.beam_size > 1
        self._versions = [Version() for _ in range(options.n_best)]
        self._lock = threading.RLock()
        self._running: deque[Sentence] = deque()
        self._settled: set[Sentence | None] = set()  # of those, the ones that have their result
        self._tail: str | None = None  # known once every sentence has been handed out
        self._streamed = 0  # of the first running sentence, with its lead
        self._source_tokens = self._count = 0
        self._first_token_at = 0.0
        self._first = self._next()  # here, because it parses the document
        self.done.add_done_callback(partial(_stop, self._running, self._lock))

    def jobs(self, requeue: Callable[[DecodingJob], object]) -> Iterator[DecodingJob]:
        """Each sentence's job, prepared only when it is asked for. Second tries go to `requeue`."""
        self._requeue = requeue
        sentence, self._first = self._first, None
        while sentence:
            job = sentence.job
            with self._lock:
                if self.done.done():
                    return
                self._running.append(sentence)
            job.on_tokens = partial(self._stream, sentence) if self._on_text else None
            job.done.add_done_callback(partial(self._settle, sentence))
            if job.source:
                yield job
            if self.done.done():  # finding the next sentence can take long
                return
            sentence = self._next()
        with self._lock:
            self._tail = self._rest
        self._settle(None, None)

    def abandon(self, error: Exception) -> None:
        if not isinstance(error, InvalidInput | RunFailed):
            logger.error("a document failed", exc_info=error)
            error = RunFailed(f"the text could not be processed: {error!r}")
        self.fail(error)

    def _next(self) -> Sentence | None:
        try:
            return next(self._sentences)
        except StopIteration as end:
            self._rest: str = end.value
            return None

    def _stream(self, sentence: Sentence, tokens: Sequence[int]) -> None:
        with self._lock:
            if self._running and self._running[0] is sentence:
                self._send(sentence.lead + sentence.so_far(tokens))

    def _send(self, so_far: str) -> None:
        if self._on_text and len(so_far) > self._streamed:
            self._on_text(so_far[self._streamed :])
            self._streamed = len(so_far)

    def _settle(self, sentence: Sentence | None, _: object) -> None:
        """A sentence's job has ended, or the last sentence has been handed out."""
        try:
            with self._lock:
                if self.done.done():
                    return
                if sentence and sentence.try_again(sentence.job.done.result()):
                    sentence.job.done.add_done_callback(partial(self._settle, sentence))
                    self._requeue(sentence.job)
                    return
                self._settled.add(sentence)
                while self._running and self._running[0] in self._settled:
                    self._settled.remove(self._running[0])
                    self._add(self._running.popleft())
                if not (self._running or self._tail is None):
                    self._send(self._tail)
                    self._conclude(self._tail)
        except Exception as error:
            self.abandon(error)

    def _add(self, sentence: Sentence) -> None:
        job = sentence.job
        hypotheses = job.done.result()
        for rank, version in enumerate(self._versions):
            version.add(
                sentence, hypotheses[min(rank, len(hypotheses) - 1)] if hypotheses else None
            )
        self._send(self._versions[0].parts[-1])
        self._streamed = 0
        self._source_tokens += len(job.source)
        self._count += bool(job.source)
        self.started_at = self.started_at or job.started_at
        self._first_token_at = self._first_token_at or job.first_token_at
        self.finished_at = max(self.finished_at, job.finished_at)
        del sentence.job  # whose callbacks hold the sentence

    def _conclude(self, tail: str) -> None:
        best, *others = self._versions

        def since_submission(moment: float) -> float:
            return max(0, moment - self.submitted_at)

        translation = Translation(
            text="".join(best.parts) + tail,
            finish_reason=best.finish_reason,
            score=best.score if self._scored and self._count else None,
            alternatives=tuple(
                Alternative("".join(each.parts) + tail, each.finish_reason, each.score)
                for each in others
                if self._count
            ),
            alignment=tuple(best.alignment),
            incomplete=tuple(best.incomplete),
            sentences=self._count,
            source_tokens=self._source_tokens,
            target_tokens=best.tokens,
            queue_seconds=since_submission(self.started_at),
            first_token_seconds=since_submission(self._first_token_at),
            total_seconds=since_submission(self.finished_at),
        )
        self.finish(translation)


def _stop(running: deque[Sentence], lock: AbstractContextManager[object], _: object) -> None:
    with lock:
        jobs = [running.pop().job for _ in range(len(running))]  # last first
    for job in jobs:
        job.done.cancel()
