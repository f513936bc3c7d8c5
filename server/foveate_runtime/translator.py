"""A translation bundle, running in this process."""

from collections.abc import Callable, Generator, Sequence
from queue import SimpleQueue

from foveate_runtime.decoding.engine import DecodingEngine
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.documents.characters import base_language
from foveate_runtime.documents.document import Document
from foveate_runtime.documents.feed import Feed
from foveate_runtime.documents.glossary import Glossary
from foveate_runtime.documents.planning import plan
from foveate_runtime.documents.sentence import ModelTraits
from foveate_runtime.documents.spelling import Spelling
from foveate_runtime.errors import InvalidInput, require_within
from foveate_runtime.manifest import TranslationSpec
from foveate_runtime.model import Model
from foveate_runtime.text import TextCodec
from foveate_runtime.translation import Piece, TranslateOptions, Translation

DEFAULT_OPTIONS = TranslateOptions()
MAX_CHARACTERS = 2_000_000


class Translator(Model[Document, Translation]):
    engine: DecodingEngine

    def _start(self) -> None:
        self.spec = self.bundle.spec(TranslationSpec)
        decoder, codec = self.spec.decoder, TextCodec.of(self.bundle)
        graphs = [Graphs(sessions, decoder, device) for sessions, device in self._workers()]
        self.engine = DecodingEngine(graphs, self.limits)
        self._traits = ModelTraits(
            source=base_language(self.spec.text.source_language),
            target=base_language(self.spec.text.target_language),
            codec=codec,
            spelling=Spelling(codec, self.spec),
            decoder=decoder,
            attends=graphs[0].attention_heads > 0,
            slots=self.engine.slots // self.limits.workers,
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

    def stream(self, text: str, options: TranslateOptions = DEFAULT_OPTIONS) -> Generator[Piece]:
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
    ) -> list[Document]:
        """Check and parse. A worker thread calls `on_text` with each piece of the result."""
        if isinstance(texts, str):
            raise TypeError("texts must be a list of strings, not one string")
        self._require_possible(options)
        self.engine.require_room(len(texts))
        for index, text in enumerate(texts):
            if len(text) > MAX_CHARACTERS:
                raise InvalidInput(
                    f"the text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}", index
                )
        glossary = Glossary(options.glossary)
        texts = ["" if text.isspace() else text for text in texts]
        return [Document(plan(t, self._traits, options, glossary), options, on_text) for t in texts]

    def read(self, job: Document) -> Translation:
        return job.done.result()

    def _submit(self, jobs: list[Document]) -> None:
        Feed(self.engine, jobs)

    def _require_possible(self, options: TranslateOptions) -> None:
        traits = self._traits
        most_tokens = traits.decoder.max_target_tokens
        if options.max_tokens is not None:
            require_within("max_tokens", options.max_tokens, 1, most_tokens)
        if options.beam_size > traits.slots:
            raise InvalidInput(f"beam_size must be at most {traits.slots}, a worker's slot count")
        if options.prefix:
            [forced] = traits.codec.encode_targets([options.prefix])
            room = (options.max_tokens or most_tokens) - 1
            require_within("the prefix's tokens", len(forced), 0, room)
        if options.alignment and not traits.attends:
            raise InvalidInput(
                "alignment needs cross-attention, which this bundle does not give; "
                "if its model has attention, export it again"
            )
