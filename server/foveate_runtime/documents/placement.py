"""Where in a translation its source's marks belong. Each is placed once, and well nested."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foveate_runtime.documents.alignment import Shares
from foveate_runtime.documents.draft import Element, Point

CERTAIN_WEIGHT = 100  # of a word that was copied, beside one that was aligned
NEIGHBOUR_WEIGHT = 2  # a mark follows the words beside it more than the order of the rest


class Placed(NamedTuple):
    gap: int  # words before it
    raw: str
    before: bool | None  # as a Point's
    after: bool | None


def place_marks(
    parent: Element, shares: Shares, is_word: Sequence[bool], low: int, high: int
) -> Iterator[Placed]:
    """The marks within `parent`, in order, among the words from `low` up to `high`."""
    match parent.children:
        case [Element(opening="") as begun, *rest]:
            cut = _cut(shares, begun.last, low, high)
            yield from place_marks(begun, shares, is_word, low, cut)
            yield Placed(cut, begun.closing, False, None)
            remainder = replace(parent, first=begun.last, children=rest)
            yield from place_marks(remainder, shares, is_word, cut, high)
        case [*rest, Element(closing="") as going_on]:
            cut = _cut(shares, going_on.first, low, high)
            remainder = replace(parent, last=going_on.first, children=rest)
            yield from place_marks(remainder, shares, is_word, low, cut)
            yield Placed(cut, going_on.opening, None, False)
            yield from place_marks(going_on, shares, is_word, cut, high)
        case _:
            yield from _place_whole_ones(parent, shares, is_word, low, high)


def _cut(shares: Shares, place: int, low: int, high: int) -> int:
    """Each side gets a word, if there are two."""
    gaps, margin = np.arange(len(shares) + 1), high - low >= 2
    free = (low + margin <= gaps) & (gaps <= high - margin)
    return best_gap(shares * _weights(shares)[:, None], place, place, free)


def _place_whole_ones(
    parent: Element, shares: Shares, is_word: Sequence[bool], low: int, high: int
) -> Iterator[Placed]:
    elements = [each for each in parent.children if isinstance(each, Element)]
    ranges = _ranges(elements, shares, is_word, low, high)
    free = np.zeros(len(shares) + 1, bool)
    free[low : high + 1] = True
    for _, first, last in ranges:
        free[first + 1 : last] = False

    points = []
    for point in (each for each in parent.children if isinstance(each, Point)):
        if point.place in (parent.first, parent.last):
            gap = low if point.place == parent.first else high
        else:
            gap = best_gap(shares, point.place, point.place, free, point.before, point.after)
        points.append(Placed(gap, point.raw, point.before, point.after))
        free[:gap] = False  # they keep their order: two may be the ends of one element

    for element, first, last in ranges:
        while points and points[0].gap <= first:
            yield points.pop(0)
        yield Placed(first, element.opening, None, False)
        yield from place_marks(element, shares, is_word, first, last)
        yield Placed(last, element.closing, False, None)
    yield from points


def best_gap(
    shares: Shares,
    left: int,
    right: int,
    free: np.typing.NDArray[np.bool_] | bool = True,
    before: bool | None = None,
    after: bool | None = None,
) -> int:
    """For what lay after the source's first `left` words, and before its word `right`."""
    scores = np.r_[0, np.cumsum(shares[:, :left].sum(1) - shares[:, right:].sum(1))] / 4
    if left > 0 and not (after is False and before is not False):
        scores[1:] += NEIGHBOUR_WEIGHT * shares[:, left - 1] * (1 + (before is False))
    if right < shares.shape[1] and not (before is False and after is not False):
        scores[:-1] += NEIGHBOUR_WEIGHT * shares[:, right] * (1 + (after is False))
    return int(np.where(free, scores, -np.inf).argmax())


def _ranges(
    elements: Sequence[Element], shares: Shares, is_word: Sequence[bool], low: int, high: int
) -> list[tuple[Element, int, int]]:
    """Each element claims its likeliest word, then grows over the neighbours that are its own."""
    weights = _weights(shares)
    gains = [(shares[:, each.first : each.last].sum(1) - 0.5) * weights for each in elements]
    appeal = [each + np.array(is_word) / 2 for each in gains]
    anchors: dict[int, int] = {}  # word -> element
    for number in sorted(range(len(elements)), key=lambda n: -appeal[n][low:high].max(initial=0)):
        if unclaimed := [w for w in range(low, high) if w not in anchors and gains[number][w] > -1]:
            anchors[max(unclaimed, key=appeal[number].item)] = number
    ranges, floor, ordered = {}, low, sorted(anchors)
    for anchor, ceiling in zip(ordered, [*ordered[1:], high], strict=False):
        own = gains[anchors[anchor]]
        first = anchor - _reach(own[floor:anchor][::-1])
        floor = anchor + 1 + _reach(own[anchor + 1 : ceiling])
        ranges[anchors[anchor]] = first, floor
    # One for which no word is left stays empty.
    order = sorted((*ranges.get(number, (high, high)), number) for number in range(len(elements)))
    return [(elements[number], first, last) for first, last, number in order]


def _weights(shares: Shares) -> Shares:
    return np.where(shares.max(1, initial=0) == 1, CERTAIN_WEIGHT, 1.0)


def _reach(gains: Shares) -> int:
    return int(np.r_[0, np.cumsum(gains)].argmax())
