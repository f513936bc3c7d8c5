"""Plain text: a block is a line, or the lines of a wrapped paragraph. It may hold tags."""

from collections.abc import Iterator

from foveate_runtime.documents.blocks import Block, BlockBuilder, unescaped
from foveate_runtime.documents.characters import DENSE, LINE_BREAKS, SYMBOL, VERBATIM, pattern

SHORTEST_WRAPPED_LINE = 40

# Tabs and wide gaps part columns.
CELL = pattern(rf"[^\s{LINE_BREAKS}]++(?:[^\S\t{LINE_BREAKS}]{{1,2}}+[^\s{LINE_BREAKS}]++)*+")
ONE_LINE_BREAK = pattern(r"[ \t]*+(?:\r\n?|\n)[ \t]*+")
CONTINUES = pattern(r"\p{Ll}(?![.)]\s)")
BEGINS_ITEM = pattern(rf"\w{{1,3}}[.)]\s|[^\w\"'“‘(]|{DENSE}")
CLOSED = pattern(r"(?<=[.!?:。！？][\"'”’)]?)")
CODE_OR_TAG = pattern(
    r"`[^`]{1,500}+`|<(?P<closes>/)?(?P<name>[A-Za-z][\w:.-]*+|\d++)"
    r"""(?P<rest>(?:\s++[\w:-]++=(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))*+\s*+/?)>"""
)
BREAKING_TAGS = {"br", "hr", "li", "p"}


def read_plain(document: str, join_lines: bool) -> Iterator[Block]:
    builder = BlockBuilder(document, unescaped)
    for start, end in _paragraphs(document, join_lines):
        for tag in CODE_OR_TAG.finditer(document, start, end):
            if not tag["name"]:
                continue
            builder.add_text(start, tag.start())
            name, start = tag["name"].lower(), tag.end()
            if tag["closes"]:
                builder.close(name, *tag.span(), SYMBOL)
            else:  # a bare one that never closes is a placeholder, as in "copy <file>"
                alone = SYMBOL if tag["rest"] or name in BREAKING_TAGS else VERBATIM
                builder.open(name, *tag.span(), alone)
        builder.add_text(start, end)
        builder.end_block()
        yield from builder.take()


def _paragraphs(document: str, join_lines: bool) -> Iterator[tuple[int, int]]:
    """A sentence runs on from a long line, once a line of its paragraph starts in lower case."""
    start = line = end = 0
    for cell in CELL.finditer(document):
        runs_on = (
            join_lines
            and end - line >= SHORTEST_WRAPPED_LINE
            and ONE_LINE_BREAK.fullmatch(document, end, cell.start())
            and (
                CONTINUES.match(document, cell.start())
                if start == line and not _goes_on(document, cell.end())
                else not BEGINS_ITEM.match(document, cell.start())
            )
            and not CLOSED.match(document, end)
        )
        if not runs_on:
            if end:
                yield start, end
            start = cell.start()
        line, end = cell.span()
    if end:
        yield start, end


def _goes_on(document: str, end: int) -> bool:
    gap = ONE_LINE_BREAK.match(document, end)
    return bool(gap and CONTINUES.match(document, gap.end()))
