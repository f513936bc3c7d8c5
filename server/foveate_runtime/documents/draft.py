"""A sentence as the model is shown it, with a record of all that was taken out."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple

import regex

from foveate_runtime.documents.blocks import Block
from foveate_runtime.documents.characters import (
    ANY_LETTER,
    CLOSE,
    DENSE_CHARACTER,
    LINE_BREAK,
    LINE_BREAKS,
    MARKERS,
    MARKS,
    OPEN,
    SPACED_LETTER,
    SYMBOL,
    TERM,
    VERBATIM,
    WORD,
    pattern,
)
from foveate_runtime.documents.glossary import missing_terms
from foveate_runtime.documents.spelling import Spelling

LEADING = pattern(rf"[\s{MARKS}]*+(?:(?:[-+•]|\d{{1,3}}[.)](?!\s\p{{Ll}}))\s[\s{MARKS}]*+)?")
TRAILING = pattern(rf"(?r)[\s{MARKS}]*")
ELEMENT_ENDS = pattern(f"[{OPEN}{CLOSE}]")
ANY_MARKER = pattern(f"[{MARKERS}]")
SPACES = pattern(r"\s{2,}|[^\S ]")
VISIBLE = pattern(rf"[^\s{MARKS}]")
LINE_START = pattern(rf"[{LINE_BREAKS}][\s>]*+")
PIECE = pattern(rf"(?P<space>\s++)|{WORD.pattern}")


class Word(NamedTuple):
    text: str  # as the model reads it
    at: int  # in the model's text
    start: int  # in the document
    end: int


class Kept(NamedTuple):
    """A word that the model sees a stand-in for."""

    word: int
    written: str


@dataclass
class Point:
    """Marks that lay between two words. A side is True if spaced, and False if attached."""

    raw: str
    place: int  # words before it
    before: bool | None  # None: as the translation has it
    after: bool | None = None


@dataclass
class Element:
    """One that began in an earlier sentence has no `opening`; one that goes on has no `closing`."""

    opening: str
    first: int  # it holds the words from `first` up to `last`
    last: int = 0
    closing: str = ""
    children: list[Element | Point] = field(default_factory=list)


class Draft:
    """`start` and `end` are the part of the block to replace: marks at the edges stay put."""

    def __init__(
        self, block: Block, start: int, end: int, spelling: Spelling, missed: Collection[str] = ()
    ) -> None:
        """`missed` is what a first translation lacked.

        Those terms' translations are put in the source for the model to copy. Those stand-ins are
        left out, because a model that cannot copy them makes nonsense of them.
        """
        self.block, self._missed = block, missed
        self._partners = _partners(block.text, start, end)
        self.start, self.end = self._core(start, end)
        core = block.text[self.start : self.end]
        self.has_prose = bool(ANY_LETTER.search(core)) or core.count(TERM) > 1
        self.text = ""
        self.kept: dict[str, Kept] = {}  # by stand-in
        self.terms: dict[int, str] = {}  # by word, what the glossary requires the model to write
        self.line_breaks: list[tuple[int, str]] = []  # each with the words before it
        self.root = Element("", 0)
        self._words: list[Word] = []
        self._spelling = spelling
        if ANY_MARKER.search(core) or LINE_BREAK.search(block.raw(self.start, self.end)):
            self._read()
        else:  # most sentences; their words are found only if they are asked for
            self.text = SPACES.sub(" ", core)

    @property
    def words(self) -> list[Word]:
        if not self._words:
            self.text = ""
            self._read()
        return self._words

    @cached_property
    def _letter(self) -> str:
        """What stand-ins begin with. The sentence has no such word of its own."""
        core = self.block.text[self.start : self.end]
        letters = (letter * length for length in count(1) for letter in "XQZ")
        return next(each for each in letters if not regex.search(rf"{each} ?\d", core))

    @property
    def is_plain(self) -> bool:
        """Whether the model's text is the whole translation."""
        return not (self.kept or self.terms or self.line_breaks or self.root.children)

    def lacking(self, translation: str) -> list[str]:
        """The stand-ins and terms that it should have, and has not."""
        found = {each[0].replace(" ", "") for each in self.stand_ins(translation)}
        return [*(self.kept.keys() - found), *missing_terms(self.terms.values(), translation)]

    def stand_ins(self, translation: str) -> list[regex.Match[str]]:
        return list(regex.finditer(rf"{self._letter} ?\d+", translation)) if self.kept else []

    def absorb(self, prefix: str) -> str:
        """A target prefix as the model would write it. What it holds is not put back again."""
        for stand_in, kept in self.kept.items():
            prefix = prefix.replace(kept.written, stand_in, 1)
        rest = prefix
        for child in list(self.root.children):
            if isinstance(child, Point) and child.raw in rest:
                rest = rest.replace(child.raw, "", 1)
                self.root.children.remove(child)
        return prefix.strip()

    def untranslated(self) -> str:
        block = self.block
        return "".join(
            block.escape(block.terms[block.edges[at]].target, "…")
            if block.text[at] == TERM
            else block.raw(at, at + 1)
            for at in range(self.start, self.end)
        )

    def _core(self, start: int, end: int) -> tuple[int, int]:
        """An element that is at the edge with only one of its ends is part of the core."""
        text = self.block.text
        leading = LEADING.match(text, start, end)
        first = leading.end() if leading else start
        trailing = TRAILING.match(text, first, end)
        last = trailing.start() if trailing else end
        inner = [at for at in self._partners if first <= at < last]
        outer = [self._partners[at] for at in inner]
        first, last = min([first, *outer]), max([last, *(at + 1 for at in outer)])
        return first, last

    def _read(self) -> None:
        block, stack, spaced = self.block, [self.root], False
        point: Point | None = None  # the latest, until a word or an element follows it
        at = self.start
        while at < self.end and (piece := PIECE.match(block.text, at, self.end)):
            start, at = piece.span()
            character, raw = piece[0], block.raw(start, at)
            if piece["space"]:
                spaced = True
                if LINE_BREAK.search(raw):
                    self.line_breaks.append((len(self._words), raw))
                continue
            if character not in MARKS:
                self._add_word(start, at, spaced)
                point, spaced = None, spaced and not self._words[-1].text
                continue
            partner = self._partners.get(start, -1)
            paired = self.start <= partner < self.end
            if paired and character == CLOSE:
                element = stack.pop()
                element.last, element.closing, point = len(self._words), raw, None
            elif character == CLOSE:
                self.root.children = [Element("", 0, len(self._words), raw, self.root.children)]
                point = None
            elif character == OPEN and (not paired or VISIBLE.search(block.text, start, partner)):
                stack.append(Element(raw, len(self._words)))
                stack[-2].children.append(stack[-1])
                point = None
            else:
                if paired:  # an element with no words, such as an icon
                    at = partner + 1
                    raw = block.raw(start, at)
                elif len(raw) == 1 and character == SYMBOL:
                    raw = block.escape(raw, "…")
                point = self._add_point(stack[-1], point, raw, start, at)
                spaced |= character == SYMBOL and self._parts_words(start, at)
        for element in stack:
            element.last = len(self._words)

    def _add_word(self, start: int, end: int, spaced: bool) -> None:
        block, text = self.block, self.block.text[start:end]
        stands_in, written = text == VERBATIM, block.raw(start, end)
        if text == TERM:
            self.line_breaks += [(len(self._words), raw) for raw in LINE_START.findall(written)]
            text, target = block.terms[block.edges[start]]
            written = block.escape(target, "…")
            text = target if target in self._missed else text
            stands_in = not (self._spelling.writes(target) and all(map(self._spelling.reads, text)))
            if not stands_in:
                self.terms[len(self._words)] = target
        if stands_in:
            text = f"{self._letter}{len(self.kept) + 1}"
            self.kept[text] = Kept(len(self._words), written)
            if text in self._missed:
                self._words.append(Word("", len(self.text), block.edges[start], block.edges[end]))
                return
        if self.text and not spaced and SPACED_LETTER.match(text):
            follows_stand_in = self._words[-1].text in self.kept
            spaced = (stands_in or follows_stand_in) and bool(SPACED_LETTER.match(self.text[-1]))
        self.text += " " * (spaced and bool(self.text))
        self._words.append(Word(text, len(self.text), block.edges[start], block.edges[end]))
        self.text += text

    def _add_point(
        self, parent: Element, last: Point | None, raw: str, start: int, end: int
    ) -> Point:
        before = self._side(start - 1, -1)
        if last:
            last.raw += " " * bool(before) + raw
        else:
            last = Point(raw, len(self._words), before)
            parent.children.append(last)
        last.after = self._side(end, 1)
        if last.before is last.after is False and self.block.text[start] != SYMBOL:
            last.after = None  # an invisible mark must not join two words
        return last

    def _side(self, at: int, step: int) -> bool | None:
        text = self.block.text
        while self.start <= at < self.end and text[at] in OPEN + CLOSE:
            at += step
        neighbour = text[at] if self.start <= at < self.end else ""
        if neighbour.isspace():
            return True
        attached = neighbour.isalnum() or neighbour in (VERBATIM, TERM)
        return False if attached and not DENSE_CHARACTER.match(neighbour) else None

    def _parts_words(self, start: int, end: int) -> bool:
        return self._side(end, 1) is False and bool(self.text[-1:].isalnum())


def _partners(text: str, start: int, end: int) -> dict[int, int]:
    """For each element that lies within the span, each end's other end."""
    partners, opened = {}, []
    for marker in ELEMENT_ENDS.finditer(text, start, end):
        if marker[0] == OPEN:
            opened.append(marker.start())
        elif opened:
            partners[marker.start()] = other = opened.pop()
            partners[other] = marker.start()
    return partners
