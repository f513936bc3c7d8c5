"""What a guided search needs to know of a sentence's glossary terms."""

from collections.abc import Iterable, Sequence

from foveate_runtime.decoding.guided import Phrase
from foveate_runtime.documents.glossary import missing_terms
from foveate_runtime.text import TextCodec


class TermGuide:
    def __init__(self, terms: Iterable[str], codec: TextCodec, prefix: Phrase) -> None:
        self._codec, self._terms = codec, list(terms)
        self.prefix = prefix
        self.phrases = tuple(map(tuple, codec.encode_targets(self._terms)))
        self._spelt = dict(zip(self._terms, self.phrases, strict=True))
        self._endings: dict[int, bool] = {}

    def missing(self, tokens: Sequence[int], before: tuple[Phrase, ...]) -> tuple[Phrase, ...]:
        """By their text, because the model may spell a term with other tokens."""
        if not (before and self._may_end_a_term(tokens[-1])):
            return before
        lacking = missing_terms(self._terms, self._codec.decode(tokens))
        return tuple(self._spelt[term] for term in lacking)

    def _may_end_a_term(self, token: int) -> bool:
        if token not in self._endings:
            text, spelt = self._codec.decode([token]), self._spelt.items()
            self._endings[token] = any(t[-1] in text or token == phrase[-1] for t, phrase in spelt)
        return self._endings[token]
