"""What a model's vocabularies can spell, and how its tokens become text with no letter missing."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

import regex
from spellchecker import SpellChecker
from tokenizers import Tokenizer

from foveate_runtime.documents.characters import (
    DENSE_CHARACTER,
    LINE_BREAK,
    MARKERS,
    UNSPACED_LANGUAGES,
    base_language,
    pattern,
)
from foveate_runtime.manifest import TranslationSpec
from foveate_runtime.text import TextCodec

UNKNOWN = "<unk>"
# Rare in the text that translators learn from, so they drop these even if they can spell them.
RARE_SYMBOL = pattern(r"[[\p{Sm}\p{Sk}\p{So}\p{C}\\{}_*#@]--[+°\u200c\u200d]]")
UNKNOWN_WORD = pattern(rf"( ?){UNKNOWN}(\p{{L}}*)")
LONGEST_STEM = 20
HANGUL = pattern(r"\p{Hangul}")


class Spelling:
    def __init__(self, codec: TextCodec, spec: TranslationSpec) -> None:
        self._codec, target = codec, codec.target
        self._large_alphabet = base_language(spec.text.source_language) in UNSPACED_LANGUAGES | {
            "ko"
        }
        self.reads = lru_cache(2**16)(self._reads)
        self._unknown = target.token_to_id(UNKNOWN)
        special = {i for i, token in target.get_added_tokens_decoder().items() if token.special}
        unused = range(target.get_vocab_size(), spec.decoder.vocabulary_size)
        self.silent = frozenset({*special, *unused} - {spec.decoder.end_token})  # write nothing
        pieces = target.get_vocab() if self._unknown is not None else {}
        capitals = {each.upper() for each in pieces if len(each.upper()) == 1 and each.islower()}
        self._lacking_capitals = sorted(capitals - pieces.keys())
        language = base_language(spec.text.target_language)
        initials = tuple(map(str.lower, self._lacking_capitals))
        self._stems = (
            _dictionary_stems(language, initials)
            if initials and language in SpellChecker.languages()
            else _stems({piece.lstrip("▁"): 1 for piece in pieces}, initials)
        )

    def writes(self, text: str) -> bool:
        return self._codec.decode(_tokens(self._codec.target, text)) == text

    def allows(self, before: Sequence[int], token: int) -> bool:
        """The unknown token may begin a word: t5-small has no other way to write "Öffnen"."""
        if token == self._unknown and self._lacking_capitals:
            text = self._codec.target.decode(list(before[-2:]), skip_special_tokens=False)
            return not (text[-1:].isalnum() or text.endswith(UNKNOWN))
        return token not in self.silent

    def write(self, tokens: Sequence[int], source: str) -> str:
        """The text of a translation of `source`."""
        if self._unknown in tokens:
            marked = self._codec.target.decode(list(tokens), skip_special_tokens=False)
            text = UNKNOWN_WORD.sub(
                lambda word: self._mend(word[1], word[2], source), marked
            ).strip()
        else:
            text = self._codec.decode(tokens)
        return LINE_BREAK.sub(" ", text)

    def write_so_far(self, tokens: Sequence[int]) -> str:
        """What `write` begins with, whichever tokens follow."""
        known = tokens[: tokens.index(self._unknown)] if self._unknown in tokens else tokens
        return self.write(known, "")

    def _reads(self, character: str) -> bool:
        """Whether the model can be trusted with it."""
        if character.isspace() or character in MARKERS:
            return True
        if RARE_SYMBOL.match(character):
            return False
        source = self._codec.source
        tokens = _tokens(source, character)
        if source.token_to_id(UNKNOWN) in tokens or not source.decode(tokens).strip():
            return False
        kind = unicodedata.category(character)
        if kind[0] in "SC" or kind in ("No", "Nl"):  # normalising would turn "m²" into "m2"
            return self.writes(character) and _is_whole(source, character)
        if self._large_alphabet and (DENSE_CHARACTER.match(character) or HANGUL.match(character)):
            return True
        return _is_whole(source, character) or _is_whole(source, character.lower())

    def _mend(self, space: str, rest: str, source: str) -> str:
        """A word whose first letter is unknown: as in the source, or as the commonest like it."""
        if not (rest and self._lacking_capitals):
            return space + rest if rest else ""
        if copied := regex.search(rf"\b\p{{L}}{rest}\b", source):
            return space + copied[0]

        for length in range(min(len(rest), LONGEST_STEM), -1, -1):
            stem = rest[:length].lower()
            capital = max(self._lacking_capitals, key=lambda c: self._stems[c.lower() + stem])
            if self._stems[capital.lower() + stem]:
                break
        return space + capital + rest


@cache
def _dictionary_stems(language: str, initials: tuple[str, ...]) -> Counter[str]:
    return _stems(SpellChecker(language).word_frequency.dictionary, initials)


def _stems(words: Mapping[str, int], initials: tuple[str, ...]) -> Counter[str]:
    """How often words begin so, of those that have one of the initials."""
    stems = Counter[str]()
    for word, count in words.items():
        if word.startswith(initials):
            stems.update({word[:length]: count for length in range(1, len(word) + 1)})
    return stems


def _tokens(tokenizer: Tokenizer, text: str) -> list[int]:
    tokens: list[int] = tokenizer.encode(text, add_special_tokens=False).ids
    return tokens


def _is_whole(tokenizer: Tokenizer, character: str) -> bool:
    """A byte-level vocabulary spells in several tokens what its training data all but lacked."""
    return not any("\ufffd" in tokenizer.decode([token]) for token in _tokens(tokenizer, character))
