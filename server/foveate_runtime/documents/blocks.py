"""A run of prose, such as a paragraph or a table cell, and where it lies in its document."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from foveate_runtime.documents.characters import ANY_LETTER, CLOSE, MARKERS, OPEN, SYMBOL, TAG

# Writes a word or a symbol so that it stays text, given the end of the line so far.
Escape = Callable[[str, str], str]

LITERAL_MARKERS = str.maketrans(dict.fromkeys(MARKERS, SYMBOL))


def unescaped(text: str, before: str) -> str:
    return text


class Stretch(NamedTuple):
    start: int
    end: int
    marker: str


class Term(NamedTuple):
    source: str
    target: str


@dataclass(frozen=True, slots=True)
class Block:
    document: str
    text: str  # as it is read: entities are decoded, and markup is markers
    edges: Sequence[int]  # text[i] is document[edges[i] : edges[i + 1]]
    escape: Escape
    terms: Mapping[int, Term] = field(default_factory=dict)  # what each TERM is, by its edge

    def raw(self, start: int, end: int) -> str:
        return self.document[self.edges[start] : self.edges[end]]

    def collapse(self, stretches: Iterable[Stretch]) -> Self:
        """With a marker in place of each stretch. They are in order, and do not overlap."""
        parts, edges, done = list[str](), array("i"), 0
        for start, end, marker in stretches:
            parts += self.text[done:start], marker
            edges.extend(self.edges[done : start + 1])
            done = end
        if not parts:
            return self
        edges.extend(self.edges[done:])
        return replace(self, text="".join(parts) + self.text[done:], edges=edges)


class BlockBuilder:
    """Takes a document's prose and inline markup in order. A piece ends where the next starts."""

    def __init__(self, document: str, escape: Escape) -> None:
        self.document, self.escape = document, escape
        self.end = 0
        self._finished: list[Block] = []
        self._clear()

    def add_text(self, start: int, end: int, decoded: str | None = None) -> None:
        raw = self.document[start:end]
        text = raw if decoded is None else decoded
        self._edges.extend(range(start, end) if text == raw else [start] * len(text))
        self._parts.append(text.translate(LITERAL_MARKERS))
        self._only_links &= bool(self._open_names["a"]) or not ANY_LETTER.search(text)
        self.end = end

    def add_marker(self, marker: str, start: int, end: int) -> None:
        self._edges.append(start)
        self._parts.append(marker)
        self.end = end

    def open(self, name: str, start: int, end: int, if_unclosed: str) -> None:
        if name == "a" and self._only_links:  # a menu's links are no sentence
            self.end_block()
        self._open.append((name, len(self._parts)))
        self._open_names[name] += 1
        self.add_marker(if_unclosed, start, end)

    def close(self, name: str, start: int, end: int, if_unopened: str) -> None:
        # In markup, an element that spans blocks is as one that spans sentences.
        marker = CLOSE if if_unopened == TAG and not self._open else if_unopened
        while marker != CLOSE and self._open_names[name]:
            innermost, part = self._open.pop()
            self._open_names[innermost] -= 1
            if innermost == name:
                self._parts[part], marker = OPEN, CLOSE
        self.add_marker(marker, start, end)

    def end_block(self) -> None:
        if self._edges:
            self._edges.append(self.end)
            for _, part in self._open:
                self._parts[part] = self._parts[part].replace(TAG, OPEN)
            block = Block(self.document, "".join(self._parts), self._edges, self.escape)
            self._finished.append(block)
            self._clear()

    def take(self) -> list[Block]:
        """The blocks that have ended since the last call."""
        finished, self._finished = self._finished, []
        return finished

    def _clear(self) -> None:
        self._parts: list[str] = []
        self._edges = array("i")
        self._open: list[tuple[str, int]] = []
        self._open_names = Counter[str]()
        self._only_links = True
