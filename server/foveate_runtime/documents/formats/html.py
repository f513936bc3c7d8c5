"""HTML, read by offsets, so that its markup is copied byte for byte.

`html.parser` gives no end offsets, and takes quadratic time over unclosed tags.
"""

import html
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import regex

from foveate_runtime.documents.blocks import Block, BlockBuilder
from foveate_runtime.documents.characters import SYMBOL, TAG, VERBATIM, pattern


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Every other element is inline, as an unknown one is in a browser.
BLOCKS = _names(
    "address article aside audio base blockquote body br button canvas caption col colgroup dd "
    "details dialog div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header "
    "hgroup hr html iframe label legend li link main menu meta nav noscript ol optgroup option p "
    "pre script search section select source style summary table tbody td template textarea tfoot "
    "th thead title tr track ul video"
)
VOID = _names("area base br col embed hr img input link meta source track wbr")
UNTRANSLATED = _names("code kbd math pre rp rt samp script style sub sup svg textarea tt var")
BESIDE_WORDS = _names("rp rt sub sup svg")  # they have no place in the sentence's grammar
RAW_TEXT = {name: pattern(rf"(?i)</{name}\b|\Z") for name in ("script", "style", "textarea")}
# A start tag that ends an open element, whose end tag is optional.
ENDED_BY = {
    "p": BLOCKS - _names("audio br button label script select textarea video"),
    "li": {"li"},
    "option": {"option", "optgroup"},
    "tr": {"tr"},
    **dict.fromkeys(("td", "th"), _names("td th tr")),
    **dict.fromkeys(("dd", "dt"), _names("dd dt")),
}

# Each branch also takes an unclosed one to the end, as a browser does, so none is tried twice.
MARKUP = pattern(
    r"(?s)<!--(?:-?>|.*?(?:--!?>|\Z))|<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?(?:php|=).*?(?:\?>|\Z)"
    r"|<(?P<closes>/)?(?P<name>[A-Za-z][^\s/>]*+)"
    r"""(?P<attributes>(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+)>?|<[!?/][^>]*+>?"""
    r"|(?P<entity>&#?\w{1,32}+;?)"
)
ATTRIBUTE = pattern(r"""([^\s=/]++)(?:\s*+=\s*+(?|"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""")


def escape_html(text: str, before: str) -> str:
    return html.escape(text, quote=False)


def read_html(document: str) -> Iterator[Block]:
    builder = BlockBuilder(document, escape_html)
    yield from HtmlReader(builder).read(0, len(document))
    builder.end_block()
    yield from builder.take()


class Element(NamedTuple):
    name: str
    translated: bool
    swallowed: bool  # it is, or is within, an inline element that is kept whole


ROOT = Element("", translated=True, swallowed=False)


class HtmlReader:
    def __init__(self, builder: BlockBuilder) -> None:
        self._builder = builder
        self._stack, self._open_names = [ROOT], Counter[str]()

    @property
    def translating(self) -> bool:
        return self._stack[-1].translated

    def read(self, start: int, end: int) -> Iterator[Block]:
        document = self._builder.document
        while markup := MARKUP.search(document, start, end):
            self._text(start, markup.start())
            start = markup.end()
            name = (markup["name"] or "").lower()
            if entity := markup["entity"]:
                decoded = html.unescape(entity)  # it would find "&times" in "&timestamp"
                self._text(*markup.span(), decoded if 0 < len(decoded) <= 2 else entity)
            elif not name:
                self._marker(TAG, *markup.span())
            elif markup["closes"]:
                self._close(name, *markup.span())
            else:
                self._open(name, markup)
                if name in RAW_TEXT and (closing := RAW_TEXT[name].search(document, start, end)):
                    start = self._builder.end = closing.start()
            yield from self._builder.take()
        self._text(start, end)

    def end_inline(self) -> None:
        while len(self._stack) > 1 and self._stack[-1].name not in BLOCKS:
            self._pop()

    def _open(self, name: str, tag: regex.Match[str]) -> None:
        if name in BLOCKS and not self._stack[-1].swallowed:
            self._builder.end_block()
            while name in ENDED_BY.get(self._stack[-1].name, ()):
                self._pop()
        parent = self._stack[-1]
        empty = name in VOID or (name not in BLOCKS and tag["attributes"].endswith("/"))
        translated = not parent.swallowed and _is_translated(name, tag["attributes"], parent)
        if name in BLOCKS or not parent.translated:
            self._builder.end = tag.end()
        elif empty:
            self._builder.add_marker(SYMBOL if name in VOID - {"wbr"} else TAG, *tag.span())
        elif translated:
            self._builder.open(name, *tag.span(), TAG)
        else:
            self._builder.add_marker(SYMBOL if name in BESIDE_WORDS else VERBATIM, *tag.span())
        if not empty:
            kept_whole = name not in BLOCKS and parent.translated and not translated
            self._stack.append(Element(name, translated, parent.swallowed or kept_whole))
            self._open_names[name] += 1

    def _close(self, name: str, start: int, end: int) -> None:
        closed = self._stack[-1]
        if self._open_names[name]:
            while (closed := self._pop()).name != name:
                pass
        if closed.swallowed:
            self._builder.end = end
        elif name in BLOCKS or not self.translating:
            self._builder.end_block()
        else:
            self._builder.close(name, start, end, TAG)

    def _pop(self) -> Element:
        self._open_names[self._stack[-1].name] -= 1
        return self._stack.pop()

    def _text(self, start: int, end: int, decoded: str | None = None) -> None:
        if self.translating:
            self._builder.add_text(start, end, decoded)
        self._builder.end = end

    def _marker(self, marker: str, start: int, end: int) -> None:
        if self.translating:
            self._builder.add_marker(marker, start, end)
        self._builder.end = end


def _is_translated(name: str, attributes: str, parent: Element) -> bool:
    values = dict(reversed(ATTRIBUTE.findall(attributes.lower())))
    if name in UNTRANSLATED or "notranslate" in values.get("class", "").split():
        return False
    return {"no": False, "yes": True, "": True}.get(values.get("translate", "?"), parent.translated)
