"""Finding a glossary's terms in the source, and their translations in the target."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from foveate_runtime.documents.blocks import Block, Stretch, Term
from foveate_runtime.documents.characters import DENSE, LETTER, SPACED_LETTER, TERM, pattern
from foveate_runtime.documents.protection import PROTECTED

# A term matches whole ones of these, so never a part of a word, a URL or a placeholder.
PIECE = pattern(rf"{PROTECTED.pattern}|{DENSE}|{LETTER}++|\S")


class Glossary:
    """The longest term wins. One in lower case matches any case; any other, only its own."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        self._entries = {
            tuple(piece[0] for piece in PIECE.finditer(term)): " ".join(translation.split())
            for term, translation in entries.items()
        }
        self._lengths: dict[str, set[int]] = {}  # by first piece
        for pieces in self._entries:
            self._lengths.setdefault(pieces[0].lower(), set()).add(len(pieces))

    def mark(self, block: Block) -> Block:
        if not self._entries:
            return block
        found = list(PIECE.finditer(block.text))
        stretches, terms, index = [], {}, 0
        while index < len(found):
            for length in sorted(self._lengths.get(found[index][0].lower(), ()), reverse=True):
                pieces = found[index : index + length]
                exact = tuple(piece[0] for piece in pieces)
                if term := self._entries.get(exact) or self._entries.get((*map(str.lower, exact),)):
                    start, end = pieces[0].start(), pieces[-1].end()
                    stretches.append(Stretch(start, end, TERM))
                    terms[block.edges[start]] = Term(" ".join(block.text[start:end].split()), term)
                    index += len(pieces) - 1
                    break
            index += 1
        return replace(block.collapse(stretches), terms=terms)


def missing_terms(terms: Iterable[str], text: str) -> list[str]:
    """Each as often as the text lacks it. A term must start a word, and may be inflected."""
    lacking = Counter(terms)
    for term in lacking:
        at = -1
        while (at := text.find(term, at + 1)) >= 0:
            mid_word = at > 0 and SPACED_LETTER.match(text, at - 1) and SPACED_LETTER.match(term)
            lacking[term] -= not mid_word
    return list(lacking.elements())
