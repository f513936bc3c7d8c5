"""Finding a document's prose. Whatever lies outside its blocks is copied as it is."""

from collections.abc import Iterator

from foveate_runtime.documents.blocks import Block
from foveate_runtime.documents.formats.html import read_html
from foveate_runtime.documents.formats.markdown import read_markdown
from foveate_runtime.documents.formats.plain import read_plain


def read_blocks(document: str, format: str, join_lines: bool) -> Iterator[Block]:
    if format == "text":
        return read_plain(document, join_lines)
    return read_html(document) if format == "html" else read_markdown(document)
