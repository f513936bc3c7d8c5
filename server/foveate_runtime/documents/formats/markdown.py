"""CommonMark with GitHub's extensions and front matter, by pulldown-cmark's offsets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyromark
from pyromark import Options

from foveate_runtime.documents.blocks import Block, BlockBuilder
from foveate_runtime.documents.characters import SYMBOL, TAG, VERBATIM, pattern
from foveate_runtime.documents.formats.html import HtmlReader, escape_html

EXTENSIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_HEADING_ATTRIBUTES
    | Options.ENABLE_YAML_STYLE_METADATA_BLOCKS
    | Options.ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
)
INLINE = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del", "Link": "a"}
ATOMS = {
    **dict.fromkeys(("Code", "InlineMath", "DisplayMath"), VERBATIM),
    **dict.fromkeys(("Image", "FootnoteReference"), SYMBOL),
}
WHOLE_BLOCKS = {"CodeBlock", "MetadataBlock", "HtmlBlock"}
TRANSLATED_LINKS = {"Inline", "Reference"}  # the text of the others is also their address

LONE_RETURN = pattern(r"\r(?!\n)")  # the parser ends a heading only at a line feed
SPECIAL = pattern(r"[\\`*_\[\]<>~|]")
# A character that would complete a list's number, a heading, a rule or an entity.
COMPLETES_SYNTAX = pattern(r"(?:^(?:\d{1,9}[.)]|[-+=#:])|&#?\w+;)\Z")


def escape_markdown(text: str, before: str) -> str:
    if len(text) == 1 and COMPLETES_SYNTAX.search(before + text):
        return "\\" + text
    return SPECIAL.sub(r"\\\g<0>", text)


def read_markdown(document: str) -> Iterator[Block]:
    builder = BlockBuilder(document, escape_markdown)
    html = HtmlReader(builder)
    for phase, kind, detail, start, end in _events(document):
        inline = kind in INLINE or kind in ATOMS or kind in ("Text", "SoftBreak", "InlineHtml")
        if not inline:
            builder.end_block()
            if kind != "HardBreak":
                html.end_inline()
            if kind == "HtmlBlock":
                builder.escape = escape_html
                yield from _html_block(html, builder, start, end)
                builder.escape = escape_markdown
        elif kind == "InlineHtml":
            yield from html.read(start, end)
        elif not html.translating:
            builder.end = max(builder.end, start) if phase == "Start" else end
        elif kind == "Text":
            if document[start - 1 : start] == "\\" and start > builder.end:  # an escape
                builder.add_text(start - 1, start + 1, detail[0])
                start, detail = start + 1, detail[1:]
            builder.add_text(start, end, detail)
        elif kind == "SoftBreak":  # with the spaces before it, and the next line's indentation
            builder.add_text(builder.end, end, " ")
        elif phase == "Start":
            builder.open(INLINE[kind], start, start, TAG)
        elif phase == "End":
            builder.close(INLINE[kind], max(builder.end, start + 1), end, TAG)
        else:
            builder.add_marker(ATOMS.get(kind, VERBATIM), start, end)
        yield from builder.take()


def _html_block(html: HtmlReader, builder: BlockBuilder, start: int, end: int) -> Iterator[Block]:
    """Within a quotation it is kept as it is, because each line's ">" would be read as text."""
    line_start = builder.document.rfind("\n", 0, start) + 1
    if ">" not in builder.document[line_start:start]:
        yield from html.read(start, end)
    builder.end_block()


def _events(document: str) -> Iterator[tuple[str, str, Any, int, int]]:
    """Phase ("Start", "End" or "" for a whole thing), kind, detail, and range in characters."""
    body = LONE_RETURN.sub("\n", document.removeprefix("\ufeff"))
    # The parser counts bytes of UTF-8, in which every byte but 10xxxxxx begins a character.
    begins = np.frombuffer(body.encode(), np.uint8) >> 6 != 2
    place = np.cumsum(np.r_[len(document) - len(body), begins], dtype=np.int32).item
    depth = 0  # within a whole thing
    for event, span in pyromark.events_with_range(body, options=EXTENSIONS):
        phase, (kind, detail) = "", _tagged(event)
        if kind in ("Start", "End"):
            phase, (kind, detail) = kind, _tagged(detail)
        if depth:
            depth += {"Start": 1, "End": -1, "": 0}[phase]
            continue
        if phase == "Start" and (
            kind in WHOLE_BLOCKS
            or kind in ATOMS
            or (kind == "Link" and detail["link_type"] not in TRANSLATED_LINKS)
        ):
            phase, depth = "", 1
        start, end = place(span["start"]), place(span["end"])
        if isinstance(detail, dict) and detail.get("link_type") == "Collapsed":
            end += 2 * document.startswith("[]", end)  # the parser leaves them out
        yield phase, kind, detail, start, end


def _tagged(value: Any) -> tuple[str, Any]:
    """A Rust enumeration's variant, and its content."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))
