"""One sentence's passage: from its draft to a job for the engine, and from its result to text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from foveate_runtime.decoding.guided import GuidedSearch
from foveate_runtime.decoding.job import DecodingJob
from foveate_runtime.decoding.search import Hypothesis, Search
from foveate_runtime.documents.alignment import Shares, Span, attended_shares, diagonal_shares
from foveate_runtime.documents.blocks import unescaped
from foveate_runtime.documents.characters import ANY_LETTER
from foveate_runtime.documents.draft import Draft
from foveate_runtime.documents.rendering import render
from foveate_runtime.documents.spelling import Spelling
from foveate_runtime.documents.terms import TermGuide
from foveate_runtime.manifest import DecoderSpec
from foveate_runtime.text import TextCodec
from foveate_runtime.translation import Link, TranslateOptions

GLOSSARY_BEAM = 4  # the fewest rows that can weigh where a term fits best


def ample_length(source_length: int) -> int:
    """Room for any real translation."""
    return 3 * source_length + 32


@dataclass(frozen=True)
class ModelTraits:
    """All that a document's sentences need to know of the model."""

    source: str
    target: str
    codec: TextCodec
    spelling: Spelling
    decoder: DecoderSpec
    attends: bool  # the graphs give cross-attention
    slots: int  # of one worker


class Sentence:
    def __init__(
        self,
        draft: Draft,
        tokens: list[int],
        lead: str,
        model: ModelTraits,
        options: TranslateOptions,
        prefix: str = "",
    ) -> None:
        """`lead` is what the output has between the previous sentence and this."""
        self.lead, self._model, self._options, self._given_prefix = lead, model, options, prefix
        self._begin(draft, tokens, enforcing=False)

    def try_again(self, hypotheses: Sequence[Hypothesis]) -> bool:
        """Make a new job if the first left out a glossary term or a stand-in.

        A model translates best undisturbed, and uses most terms unasked. So only now is the source
        changed, and only now does the search insist.
        """
        draft, model, tokens = self.draft, self._model, self.job.source
        if self._enforcing or not ((draft.terms or draft.kept) and hypotheses):
            return False
        if not (missed := draft.lacking(self._text(hypotheses[0].tokens))):
            return False
        changed = Draft(draft.block, draft.start, draft.end, model.spelling, missed)
        [its_tokens] = model.codec.encode([changed.text])
        if len(its_tokens) <= model.decoder.max_source_tokens:
            draft, tokens = changed, its_tokens
        self._begin(draft, tokens, enforcing=True)
        return True

    def _begin(self, draft: Draft, tokens: list[int], enforcing: bool) -> None:
        model, prefix = self._model, self._given_prefix
        self.draft, self._enforcing = draft, enforcing
        self._prefix = draft.absorb(prefix) if prefix else ""
        spoken = "".join(c for c in self._prefix if c.isalpha() or model.spelling.reads(c))
        self._forced = tuple(model.codec.encode_targets([spoken])[0]) if prefix else ()
        self._as_written = draft.is_plain and draft.block.escape is unescaped and not prefix
        self.job = DecodingJob(tokens, self._search(tokens))

    def so_far(self, tokens: Sequence[int]) -> str:
        """What the translation is sure to begin with."""
        return self._model.spelling.write_so_far(tokens) if self._as_written else ""

    def write(self, hypothesis: Hypothesis | None) -> tuple[str, list[Link]]:
        """The translation, and its links if they were asked for."""
        draft = self.draft
        text = self._text(hypothesis.tokens) if hypothesis else ""
        if not (hypothesis and text):  # the source is better than nothing
            return draft.untranslated(), []
        if self._as_written and not self._options.alignment:
            return text, []

        def align(words: list[Span]) -> Shares:
            if not hypothesis.attention:
                return diagonal_shares(len(words), len(draft.words))
            return self._attended(hypothesis, words)

        starts_line = "\n" in self.lead or not ANY_LETTER.search(draft.block.text, 0, draft.start)
        written, links = render(draft, text, align, starts_line)
        return written, links if self._options.alignment else []

    def _search(self, tokens: list[int]) -> Search:
        draft, model, options = self.draft, self._model, self._options
        ample = min(ample_length(len(tokens)) + len(self._forced), model.decoder.max_target_tokens)
        needs_alignment = options.alignment or draft.kept or draft.terms or draft.root.children
        terms = list(draft.terms.values()) if self._enforcing else []
        guided = bool(terms or self._forced)
        kind: Callable[..., Search] = Search
        if guided:
            kind = partial(GuidedSearch, guide=TermGuide(terms, model.codec, self._forced))
        return kind(
            end_token=model.decoder.end_token,
            max_tokens=options.max_tokens or ample,
            size=max(options.beam_size, min(GLOSSARY_BEAM, model.slots) if terms else 1),
            n_best=options.n_best,
            length_penalty=options.length_penalty,
            scored=options.scores or options.beam_size > 1 or guided,
            attends=model.attends and bool(needs_alignment),
            source=tokens,
            spelling=model.spelling,
        )

    def _text(self, tokens: Sequence[int]) -> str:
        write = self._model.spelling.write
        text = write(tokens, self.draft.text)
        if not self._forced:
            return f"{self._prefix} {text}".lstrip()
        # The prefix is given back as it came, even where the vocabulary cannot spell it.
        return self._prefix + text[len(write(self._forced, "")) :]

    def _attended(self, hypothesis: Hypothesis, words: list[Span]) -> Shares:
        codec, draft, tokens = self._model.codec, self.draft, hypothesis.tokens
        source = codec.source.encode(draft.text, add_special_tokens=False).offsets
        first = len(codec.source_prefix)
        attention = np.array(hypothesis.attention)[:, first : first + len(source)]
        ends = [len(self._text(tokens[:count])) for count in range(1, len(tokens) + 1)]
        target = list(zip([0, *ends], ends, strict=False))
        source_words = [(word.at, word.at + len(word.text)) for word in draft.words]
        return attended_shares(attention, (words, target), (source_words, source))
