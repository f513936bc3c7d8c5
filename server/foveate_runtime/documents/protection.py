"""Finding what must come out of a translation exactly as it went in."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace

from foveate_runtime.documents.blocks import Block, Stretch
from foveate_runtime.documents.characters import (
    DENSE,
    LETTER,
    MARKERS,
    SYMBOL,
    TAG,
    VERBATIM,
    pattern,
)

IN_URL = rf"[^\s<>\"()“”„«»\u3000-\u303f\uff01-\uff65{MARKERS}{DENSE}]"
URL_TAIL = rf"(?:{IN_URL}|\({IN_URL}*+\)|(?<=[/=]){DENSE}++)+(?<![.,;:!?'’\]*])"
IN_NAME = rf"[{LETTER}\-]"
IN_BRACES = rf"[^{{}}{MARKERS}]"
BRACES = rf"\{{{IN_BRACES}{{0,500}}+\}}"
for _ in range(2):  # ICU's plurals nest three deep
    BRACES = rf"\{{(?:{IN_BRACES}|{BRACES}){{0,500}}+\}}"

ADDRESSES = (
    rf"(?<![A-Za-z])(?i:[a-z][a-z\d+]{{1,20}}+://|www\.|mailto:|tel:(?=\+)){URL_TAIL}",
    rf"(?<![{IN_NAME}.+])[{IN_NAME}.+]++@{IN_NAME}++(?:\.{IN_NAME}++)++",
    # A host, a file or a dotted name; not an abbreviation such as "e.g."
    rf"(?<![{IN_NAME}.]){IN_NAME}{{2,}}+(?:\.[a-z][a-z\d_]++)++(?:\(\)|(?=/){URL_TAIL})?",
    rf"(?<![^\s(\"'“‘{MARKERS}])(?:[A-Za-z]:\\|\\\\|~/|\.{{0,2}}/)(?={LETTER}|\.\w){URL_TAIL}",
)
CODE = (
    rf"`[^`{MARKERS}]{{1,500}}+`",
    rf"(?<!{LETTER})(?:_*+[{LETTER}--_]++_++[{LETTER}--_]{LETTER}*+(?:\(\))?|{LETTER}++\(\))",
    rf"(?<![{LETTER}&])[@#][\p{{L}}--{DENSE}]{LETTER}*+|(?<!\S)--[a-z][a-z\d-]++",
    r"(?<!\w)[A-Z](?:\+\+|#)(?!\w)|&(?:#\d{1,7}+|[A-Za-z]{2,8}+);|(?<!\w):[a-z_+\d]{2,40}+:",
)
PLACEHOLDERS = (
    rf"[$%#]?{BRACES}",
    r"%[A-Z_]{2,40}+%|\$[A-Z][A-Z_\d]++|%%",
    r"(?!(?<=\d)%[a-z]{3})%(?:\(\w{1,80}+\)|\d{1,2}+\$)?[-+#0]?\d{0,3}+(?:\.\d)?[hlz]{0,2}+[a-gis-uxrX@]",
    r"(?<!\d)%\d{1,2}+",
)
# These are no words, and must keep their order: an escape, or a template's if and its end.
BETWEEN_WORDS = (
    rf"(?P<between>\\[nrt]|\{{%{IN_BRACES}{{1,500}}+\}}|\{{\{{[#/^]{IN_BRACES}{{1,500}}+\}}\}})"
)
PROTECTED = pattern("|".join((BETWEEN_WORDS, *ADDRESSES, *CODE, *PLACEHOLDERS)))
# Quicker than the search that it spares most sentences.
MAY_BE_PROTECTED = pattern(r"[/\\`_@#&{%$:]|\.\w\w|\(\)|--|\+\+")

CLUSTER = pattern(rf"[^\s{MARKERS}][\p{{M}}\u200d\p{{Emoji_Modifier}}]*+")
SPELLS_WORDS = pattern(r"[\p{L}\p{N}\p{M}][[\p{M}\u200d]--[\p{Me}\p{Variation_Selector}]]*+")
INVISIBLE = pattern(r"[\p{Cf}\p{Cc}]+")
APOSTROPHE = pattern(r"(?<=\p{L})[’ʼ](?=\p{L})")
# Letters that touch what is kept are kept with it, and so is a number with its sign, as in "~5".
GLUED = pattern(
    rf"(?:{SYMBOL}(?=\d))?(?:{LETTER}|{VERBATIM}|(?<=\d)[.,](?=\d)"
    rf"|(?<={VERBATIM})[-/:.](?={VERBATIM})|(?<=\d){SYMBOL}(?=\d))++"
)


def protect(block: Block, reads: Callable[[str], bool]) -> Block:
    """With markers for addresses, code, placeholders and each character that is not read."""
    if MAY_BE_PROTECTED.search(block.text):
        found = PROTECTED.finditer(block.text)
        block = block.collapse(
            Stretch(*m.span(), SYMBOL if m["between"] else VERBATIM) for m in found
        )
    if not all(map(reads, set(block.text))):
        if not reads("’"):
            block = replace(block, text=APOSTROPHE.sub("'", block.text))
        block = block.collapse(_unread(block.text, reads))
    if VERBATIM in block.text or SYMBOL in block.text:
        words = (m for m in GLUED.finditer(block.text) if VERBATIM in m[0] or SYMBOL in m[0])
        block = block.collapse(Stretch(*word.span(), VERBATIM) for word in words)
    return block


def _unread(text: str, reads: Callable[[str], bool]) -> Iterator[Stretch]:
    for cluster in CLUSTER.finditer(text):
        if all(map(reads, cluster[0])) or (
            len(cluster[0]) > 1 and all(map(reads, unicodedata.normalize("NFC", cluster[0])))
        ):
            continue
        if SPELLS_WORDS.fullmatch(cluster[0]):
            yield Stretch(*cluster.span(), VERBATIM)
        else:
            yield Stretch(*cluster.span(), TAG if INVISIBLE.fullmatch(cluster[0]) else SYMBOL)
