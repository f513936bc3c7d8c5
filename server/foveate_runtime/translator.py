"""A translation bundle, running in this process."""

from collections.abc import Callable, Generator, Sequence
from os import PathLike
from queue import SimpleQueue

from foveate_runtime.decoding.engine import DecodingEngine
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.job import DecodingJob
from foveate_runtime.decoding.search import FinishReason, Search
from foveate_runtime.engine import DEFAULT_SETTINGS, EngineSettings
from foveate_runtime.errors import InvalidInput
from foveate_runtime.manifest import Precision, TranslationSpec
from foveate_runtime.model import Model
from foveate_runtime.text import TextCodec, TextStream
from foveate_runtime.translation import (
    Alternative,
    Piece,
    TranslateOptions,
    Translation,
    require_within,
)

DEFAULT_OPTIONS = TranslateOptions()

# Real text averages about five. Past this, a text is refused without being tokenised.
MAX_CHARACTERS_PER_TOKEN = 32


class Translator(Model[DecodingJob, Translation]):
    engine: DecodingEngine

    def __init__(
        self,
        bundle: str | PathLike[str],
        *,
        precision: Precision | None = None,
        settings: EngineSettings = DEFAULT_SETTINGS,
    ) -> None:
        super().__init__(bundle, precision)
        self.spec = self.bundle.spec(TranslationSpec)
        self._codec = TextCodec.of(self.bundle)
        self.engine = DecodingEngine(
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
        return self._complete(self.prepare(texts, options), timeout)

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
    ) -> list[DecodingJob]:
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
            DecodingJob(
                source,
                self._search(len(source), options),
                None if on_text is None else TextStream(self._codec, on_text),
            )
            for source in sources
        ]

    def read(self, job: DecodingJob) -> Translation:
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
