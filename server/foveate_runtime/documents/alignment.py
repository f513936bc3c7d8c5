"""Which of the source's words each word of a translation renders, from cross-attention."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Span = tuple[int, int]
Shares = NDArray[np.float64]  # [target words, source words]; each row adds up to 1

FLOOR = 1e-9


def attended_shares(
    attention: NDArray[np.float32],
    target: tuple[Sequence[Span], Sequence[Span]],
    source: tuple[Sequence[Span], Sequence[Span]],
) -> Shares:
    """attention: [target tokens, source tokens]. Each side gives its words' and tokens' spans."""
    # Heads with nothing to look for rest on a few tokens, mostly punctuation. This discounts those.
    weights = attention / (attention.sum(0) + FLOOR)
    weights /= weights.sum(1, keepdims=True) + FLOOR
    return _normalized((_overlaps(*target) @ weights @ _overlaps(*source).T) ** 2)


def diagonal_shares(target_words: int, source_words: int) -> Shares:
    """For a model without attention: words are assumed to keep their order."""
    targets, sources = ((np.arange(n) + 0.5) / n for n in (target_words, source_words))
    return _normalized(np.exp(-np.square((targets[:, None] - sources) * source_words)))


def pin_copies(shares: Shares, target: Sequence[str], source: Sequence[str]) -> None:
    """A name, a number or a stand-in that each side has once is certainly its own translation."""
    counts = Counter(target), Counter(source)
    for row, word in enumerate(target):
        if counts[0][word] == counts[1][word] == 1 and (word[0].isupper() or word[0].isdigit()):
            shares[row] = np.arange(len(source)) == source.index(word)


def _overlaps(words: Sequence[Span], tokens: Sequence[Span]) -> Shares:
    """[words, tokens]. A token with no character of its own, as a space, counts for the next."""
    (starts, ends), (firsts, lasts) = np.array(words).T, np.array(tokens).reshape(-1, 2).T
    overlaps = (firsts < ends[:, None]) & (lasts > starts[:, None])
    idle = np.flatnonzero(~overlaps.any(0))
    overlaps[np.searchsorted(ends, firsts[idle], "right").clip(max=len(words) - 1), idle] = True
    return np.array(overlaps, np.float64)


def _normalized(weights: Shares) -> Shares:
    shares: Shares = (weights + FLOOR) / (weights + FLOOR).sum(1, keepdims=True)
    return shares
