"""Where a block's sentences end, and where one that is too long is best cut."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import sentencex

from foveate_runtime.documents.characters import (
    CLOSE,
    MARKS,
    OPEN,
    SYMBOL,
    TAG,
    TERM,
    VERBATIM,
    pattern,
)

# The library never splits within these, and a translator given a long quotation drops sentences.
HIDDEN = pattern(rf"[^\S ]|[{MARKS}\"“”„«»‹›「」『』()（）\[\]]|(?<!\w)['‘’]|['‘’](?!\w)")
AS_WORDS = str.maketrans({VERBATIM: "ǃ", TERM: "ǃ"})  # a letter without case is not an initial
# What belongs to the next sentence, of all that lies between two.
OPENING = pattern(rf"(?:[«‹]\s)?(?<=\s)\S*+\Z|[\p{{Pi}}\p{{Ps}}{OPEN}{TAG}]*+\Z")
LOOK_BACK = 40
# A capital straight after an element, as in a menu, or after a symbol that does a full stop's job.
UNPUNCTUATED = pattern(
    rf"(?<=[\p{{Ll}}.!?]{CLOSE}{{1,9}})(?={OPEN}{{1,9}}\p{{Lu}})"
    rf"|(?<=\s{SYMBOL}{{1,9}}\s)(?={OPEN}{{0,9}}\p{{Lu}}\p{{Ll}})"
)

BOUNDARIES = [
    pattern(each)
    for each in (r"[.!?]\s|[。！？]", r"[;:]\s|[；：]", r"\s[-–—]\s", r",\s|[，、]", r"\s", r"\W")
]


def sentence_spans(text: str, language: str) -> Iterator[tuple[int, int]]:
    """Together they cover the text."""
    plain = HIDDEN.sub(" ", text).translate(AS_WORDS)
    cuts = {0, len(text), *(each.start() for each in UNPUNCTUATED.finditer(text))}
    for end in accumulate(map(len, sentencex.segment(language, plain)[:-1])):
        while plain[end : end + 1] == " ":
            end += 1
        start = max(0, end - LOOK_BACK)
        start += len(plain[start:end].rstrip())
        if plain[end : end + 1].islower() and text[start:end].strip():  # as in: "Why?" she asked.
            continue
        opening = OPENING.search(text, start, end)
        cuts.add(opening.start() if opening else end)
    return pairwise(sorted(cuts))


def best_cut(text: str, start: int, end: int) -> int:
    """At the strongest boundary in the span's middle half, and the most central of those."""
    middle, margin = (start + end) // 2, max(1, (end - start) // 4)
    for boundary in BOUNDARIES:
        if cuts := [each.end() for each in boundary.finditer(text, start + margin, end - margin)]:
            return min(cuts, key=lambda cut: abs(cut - middle))
    return middle
