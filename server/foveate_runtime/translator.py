"""A translation bundle, running in this process."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from queue import SimpleQueue
from typing import Self

from foveate_runtime.bundle import Bundle
from foveate_runtime.decoding.engine import Engine, EngineSettings
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.job import Job
from foveate_runtime.decoding.search import FinishReason, Search
from foveate_runtime.errors import InvalidInput
from foveate_runtime.manifest import Precision
from foveate_runtime.sessions import DEVICE
from foveate_runtime.text import TextCodec, TextStream
from foveate_runtime.translation import (
    Alternative,
    Piece,
    TranslateOptions,
    Translation,
    require_within,
)

DEFAULT_OPTIONS = TranslateOptions()
DEFAULT_SETTINGS = EngineSettings()

# Real text averages about five. Past this, a text is refused without being tokenised.
MAX_CHARACTERS_PER_TOKEN = 32


class Translator:
    """Safe to share between threads: all their sentences decode in the same running batches.

    `translate` and `stream` block. An event loop calls `prepare`, `running` and `read` instead,
    and awaits each job's `done`.
    """

    def __init__(
        self,
        bundle: str | PathLike[str],
        *,
        precision: Precision | None = None,
        settings: EngineSettings = DEFAULT_SETTINGS,
    ) -> None:
        self.bundle = Bundle(bundle)
        self.spec = self.bundle.manifest.model
        self.precision = precision or self.bundle.manifest.default_precision
        self.device = DEVICE
        self._codec = TextCodec.of(self.bundle)
        self.engine = Engine(
            Graphs(self.bundle.sessions(self.precision), self.spec.decoder), settings
        )

    def translate(
        self,
        texts: Sequence[str],
        options: TranslateOptions = DEFAULT_OPTIONS,
        *,
        timeout: float | None = None,
    ) -> list[Translation]:
        """Translate each text, in order. Raises TimeoutError after `timeout` seconds."""
        deadline = None if timeout is None else time.monotonic() + timeout
        with self.running(self.prepare(texts, options)) as jobs:
            for job in jobs:
                job.done.result(None if deadline is None else deadline - time.monotonic())
            return [self.read(job) for job in jobs]

    def stream(
        self, text: str, options: TranslateOptions = DEFAULT_OPTIONS
    ) -> Generator[Piece, None, None]:
        """Yield the translation as it is decided. Closing the generator cancels the rest."""
        additions: SimpleQueue[str | None] = SimpleQueue()
        with self.running(self.prepare([text], options, additions.put)) as [job]:
            job.done.add_done_callback(lambda _: additions.put(None))
            yield from map(Piece, iter(additions.get, None))
            yield Piece("", self.read(job))

    def prepare(
        self,
        texts: Sequence[str],
        options: TranslateOptions,
        on_text: Callable[[str], object] | None = None,
    ) -> list[Job]:
        """Check and tokenise. A worker thread calls `on_text` with each piece of the result."""
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        decoder = self.spec.decoder
        if options.max_tokens is not None:
            require_within("max_tokens", options.max_tokens, 1, decoder.max_target_tokens)
        self.engine.require_room(len(texts))
        _require_short(texts, decoder.max_source_tokens * MAX_CHARACTERS_PER_TOKEN, "characters")
        sources = self._codec.encode(texts)
        _require_short(sources, decoder.max_source_tokens, "tokens")
        return [
            Job(
                source,
                self._search(len(source), options),
                None if on_text is None else TextStream(self._codec, on_text),
            )
            for source in sources
        ]

    @contextmanager
    def running(self, jobs: list[Job]) -> Iterator[list[Job]]:
        """Submit the jobs, and cancel those that are unfinished when the block is left."""
        self.engine.submit(jobs)
        try:
            yield jobs
        finally:
            for job in reversed(jobs):  # last first, or freed slots would admit the next ones
                job.done.cancel()

    def read(self, job: Job) -> Translation:
        """Wait for a job. Returns its result, or raises the error that ended it."""
        hypotheses = job.done.result()
        if not hypotheses:
            return Translation(text="", finish_reason=FinishReason.END)
        best, *others = hypotheses
        return Translation(
            text=self._codec.decode(best.tokens),
            finish_reason=best.finish_reason,
            score=best.score if job.search.scored else None,
            alternatives=tuple(
                Alternative(self._codec.decode(other.tokens), other.finish_reason, other.score)
                for other in others
            ),
            source_tokens=len(job.source),
            target_tokens=len(best.tokens),
            queue_seconds=job.started_at - job.submitted_at,
            first_token_seconds=job.first_token_at - job.submitted_at,
            total_seconds=job.finished_at - job.submitted_at,
        )

    def close(self) -> None:
        """Stop the workers. Unfinished requests fail."""
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _search(self, source_length: int, options: TranslateOptions) -> Search:
        ample = min(ample_length(source_length), self.spec.decoder.max_target_tokens)
        return Search(
            end_token=self.spec.decoder.end_token,
            max_tokens=options.max_tokens or ample,
            size=options.beam_size,
            n_best=options.n_best,
            length_penalty=options.length_penalty,
            scored=options.scores or options.beam_size > 1,
        )


def ample_length(source_length: int) -> int:
    """Room for any real translation, yet a model that loops is stopped early."""
    return 3 * source_length + 32


def _require_short(texts: Sequence[Sequence[object]], limit: int, unit: str) -> None:
    for index, text in enumerate(texts):
        if len(text) > limit:
            raise InvalidInput(
                f"the text has {len(text)} {unit} and the model reads at most {limit}; "
                "split it into sentences",
                index,
            )
