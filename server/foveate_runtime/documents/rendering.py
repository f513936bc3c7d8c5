"""A model's translation of a draft, with all that was taken out of the source put back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter

import numpy as np

from foveate_runtime.documents.alignment import Shares, Span, pin_copies
from foveate_runtime.documents.blocks import unescaped
from foveate_runtime.documents.characters import (
    ANY_LETTER,
    DENSE_CHARACTER,
    SPACED_LETTER,
    WORD,
    pattern,
)
from foveate_runtime.documents.draft import Draft
from foveate_runtime.documents.glossary import missing_terms
from foveate_runtime.documents.placement import Placed, best_gap, place_marks
from foveate_runtime.translation import Link

ADDRESS = pattern(r"[^.@/]*+[.@/]")
WOULD_EXTEND_ADDRESS = pattern(r"[\w/'’&%=+$-]")
CONTEXT = 40  # characters of the line so far that escaping may look at


@dataclass
class Unit:
    """A word of the translation."""

    text: str
    space: str  # before it
    kept: str | None = None  # what is written in its place, as it is


def render(
    draft: Draft, text: str, align: Callable[[list[Span]], Shares], starts_line: bool
) -> tuple[str, list[Link]]:
    """The sentence, and its words' links. Their target offsets count from the sentence's start."""
    units, spans = _split(draft, text)
    shares = align(spans) if units else np.empty((0, len(draft.words)))
    pin_copies(shares, [unit.text for unit in units], [word.text for word in draft.words])
    shares = _insert_missing(draft, text, units, shares)
    _keep_apart(units)
    is_word = [any(map(str.isalnum, unit.text)) for unit in units]
    marks = place_marks(draft.root, shares, is_word, 0, len(units))
    gaps = {gap: list(group) for gap, group in groupby(marks, attrgetter("gap"))}
    unplaced = _break_lines(draft, units, gaps)

    written, links = "", []
    for index, unit in enumerate(units):
        written += _between(gaps.get(index, []), unit.space, index > 0, True)
        start, before = (
            len(written),
            written[-CONTEXT:] if starts_line else f"…{written[-CONTEXT:]}",
        )
        written += draft.block.escape(unit.text, before) if unit.kept is None else unit.kept
        if is_word[index]:
            source = draft.words[shares[index].argmax()]
            links.append(Link(source.start, source.end, start, len(written)))
    return written + _between(gaps.get(len(units), []), "", True, False) + unplaced, links


def _split(draft: Draft, text: str) -> tuple[list[Unit], list[Span]]:
    """Only the first of each stand-in counts. Repeats, and those never issued, are dropped."""
    unused, units, spans, done, space = dict(draft.kept), list[Unit](), [], 0, ""
    for stand_in in (*draft.stand_ins(text), None):
        for word in WORD.finditer(text, done, stand_in.start() if stand_in else len(text)):
            gap = text[done : word.start()] or (space if word[0][0].isalnum() else "")
            units.append(Unit(word[0], gap))
            spans.append(word.span())
            done, space = word.end(), ""
        if stand_in:
            space, name = space or text[done : stand_in.start()], stand_in[0].replace(" ", "")
            if kept := unused.pop(name, None):
                units.append(Unit(name, space, kept.written))
                spans.append(stand_in.span())
                space = ""
            done = stand_in.end()
    return units, spans


def _insert_missing(draft: Draft, text: str, units: list[Unit], shares: Shares) -> Shares:
    """What the model left out goes where the words around it went."""
    present = {unit.text for unit in units if unit.kept is not None}
    missing = {kept.word: kept.written for name, kept in draft.kept.items() if name not in present}
    for term in missing_terms(draft.terms.values(), text):
        word = next(w for w in reversed(draft.terms) if draft.terms[w] == term and w not in missing)
        missing[word] = draft.block.escape(term, "…")
    for word, written in sorted(missing.items()):
        gap = best_gap(shares, word, word + 1)
        units.insert(gap, Unit("X", " ", written))
        shares = np.insert(shares, gap, np.arange(len(draft.words)) == word, axis=0)
    return shares


def _keep_apart(units: Sequence[Unit]) -> None:
    """A letter that touched a kept word would change it, and so would more after an address."""
    for one, other in pairwise(units):
        if one.kept is None and other.kept is None:
            continue
        touches = SPACED_LETTER.match(one.text[-1]) and SPACED_LETTER.match(other.text)
        extends = one.kept and ADDRESS.match(one.kept) and WOULD_EXTEND_ADDRESS.match(other.text)
        if touches or extends:
            other.space = other.space or " "


def _break_lines(draft: Draft, units: Sequence[Unit], gaps: dict[int, list[Placed]]) -> str:
    """Wrap the sentence as its source was. Returns the line ends that it has no room for."""
    if not draft.line_breaks:
        return ""
    # Only before a letter: any other character could begin a list or a heading.
    places = [
        index
        for index, unit in enumerate(units)
        if index
        and (unit.space or DENSE_CHARACTER.match(unit.text))
        and ANY_LETTER.match(unit.kept or unit.text)
        and all(mark.after is False and mark.before is None for mark in gaps.get(index, []))
    ]
    placed, unplaced = draft.line_breaks[: len(places)], draft.line_breaks[len(places) :]
    for number, (word, raw) in enumerate(placed, 1):
        usable = places[: len(places) - len(placed) + number]  # leaves room for the rest
        chosen = min(usable, key=lambda index: abs(index - word * len(units) / len(draft.words)))
        units[chosen].space = raw
        places = places[places.index(chosen) + 1 :]
    # In markup they mean no more than a space, unless two meet.
    return "".join(raw for _, raw in unplaced) if draft.block.escape is unescaped else ""


def _between(marks: Sequence[Placed], space: str, after_word: bool, before_word: bool) -> str:
    """The marks of one gap, with the space that lay there wherever both neighbours allow it."""
    written = ""
    lefts = [None if after_word else False, *(mark.after for mark in marks)]
    rights = [*(mark.before for mark in marks), None if before_word else False]
    for left, right, raw in zip(lefts, rights, [*(mark.raw for mark in marks), ""], strict=True):
        if left is not False and right is not False:
            written += space or " " * bool(left or right)
            space = ""
        written += raw
    return written
