"""Random documents through a model that writes nonsense, and through a real one.

The nonsense drops every stand-in, so whatever survives it survives by construction.
"""

import re
from collections import Counter
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from foveate_runtime import EngineSettings, TranslateOptions, Translator
from tests.checkpoints import sentences

WORDS = st.sampled_from(" ".join(sentences("en")[:6]).split())
# None is a part of another.
KEPT = [
    *("{count}", "{{ user.name }}", "%1$s", "%(total).2f", "%d", "${HOME}", "`a  b`", "snake_case"),
    *("https://example.org/a_(b)?c=D#e", "ann+x@example.com", "C:\\Temp\\x.txt", "Łukasz", "小龙"),
    *("🧭", "👩‍👩‍👧", "🇮🇸", "3️⃣", "~", "^", "½", "\u200b", "\ufdd1", "\ufdd4"),
]
STRANGE = st.text(
    st.characters(min_codepoint=0x370, exclude_categories=("Z", "Cs", "P", "Nd")),
    min_size=1,
    max_size=4,
)
GAPS = st.sampled_from([" "] * 6 + ["\n", "\r\n", "\n\n  ", "\t", ". ", ", ", "! ", " (", ") "])


def nested(leaves, wrappers):
    def wrap(inner):
        runs = st.lists(inner, min_size=1, max_size=4).map(" ".join)
        return st.builds(str.format, st.sampled_from(wrappers), runs)

    return st.lists(st.recursive(leaves, wrap, max_leaves=8), min_size=1, max_size=6).map(" ".join)


@pytest.fixture(scope="module", params=["tiny_bundle", "t5_bundle"])
def translate(request):
    bundle = request.getfixturevalue(request.param)
    with Translator(bundle, settings=EngineSettings(workers=1)) as model:
        yield lambda text, **more: model.translate([text], TranslateOptions(max_tokens=24, **more))[
            0
        ]


@settings(max_examples=60)
@given(
    st.lists(st.tuples(WORDS | WORDS | st.sampled_from([*KEPT, "<b>", "</b>"]), GAPS), max_size=30)
)
def test_protected_spans_and_line_ends_come_out_as_often_as_they_went_in(translate, parts):
    text = "".join(word + gap for word, gap in parts)
    result = translate(text).text
    for each in (*KEPT, "<b>", "</b>", "\r\n", "\n", "\t"):
        assert result.count(each) == text.count(each), (each, result)


@settings(max_examples=60)
@given(st.lists(WORDS | STRANGE, min_size=1, max_size=12), st.sampled_from([" ", ""]))
def test_characters_that_the_vocabulary_lacks_come_out(translate, words, gap):
    def strange(text):  # t5-small knows some Cyrillic, and normalises ligatures and wide letters
        return Counter(
            re.findall(r"[\u0530-\u1dff\u2200-\u2bff\u2d00-\ufaff\U0001e000-\U0010ffff]", text)
        )

    text = gap.join(words)
    assert strange(translate(text).text) == strange(text)


@settings(max_examples=60)
@given(
    st.text(st.sampled_from("ab .\n<>/&;*_[]()`\\!#|-=\"'é🧭") | st.characters(), max_size=60),
    st.sampled_from(["text", "html", "markdown"]),
)
def test_any_text_is_translated_and_its_links_lie_within_it(translate, text, format):
    text = text.encode(errors="ignore").decode()
    result = translate(text, format=format, alignment=True)
    assert bool(result.text) == bool(text.strip())
    for a, b, c, d in result.alignment:
        assert 0 <= a <= b <= len(text)
        assert 0 <= c < d <= len(result.text)


class Structure(HTMLParser):
    """Each element with its ancestors, and all that must not be translated."""

    def __init__(self, page):
        super().__init__()
        self.open, self.found = [], Counter()
        self.feed(page)
        self.close()
        assert not self.open

    def handle_starttag(self, tag, attributes):
        # Code is a word like any other, and where a word goes is the model's choice.
        ancestors = () if tag in ("code", "var") else self.open
        self.found[*ancestors, self.get_starttag_text()] += 1
        if tag not in ("br", "img", "hr"):
            self.open.append(tag)

    def handle_startendtag(self, tag, attributes):
        self.handle_starttag(tag, attributes)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        if {"code", "script", "var"} & set(self.open):
            self.found[data] += 1
        self.found.update(re.findall("[<>🧭]", data))

    def handle_comment(self, data):
        self.found[data] += 1


HTML_LEAVES = [
    "&lt;",
    "&gt; 5",
    "🧭",
    "{n}",
    "<br>",
    "<img alt='a > b'>",
    "<!-- <b> -->",
    "<i></i>",
]
HTML_WRAPPERS = [
    *("<b>{}</b>", '<a href="x?a&amp;b">{}</a>', "<span> {} </span>", "<em>{}.</em>"),
    *("<div>{}</div>", "<code>{}</code>", "{} <var translate=no>the dog</var>", "{}."),
]


@settings(max_examples=80)
@given(nested(WORDS | WORDS | st.sampled_from(HTML_LEAVES), HTML_WRAPPERS))
def test_html_keeps_every_element_within_its_parents(translate, page):
    assert Structure(translate(page, format="html").text).found == Structure(page).found


MARKDOWN_LEAVES = ["`a *b*`", "\\*", "&lt;", "🧭", "![a](b.png)", "<https://example.org>", "2 * 3"]


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["", "# ", "> ", "- ", "1. ", "    "]),
            nested(WORDS | WORDS | st.sampled_from(MARKDOWN_LEAVES), ["{} [the ferry](a_b.html)"]),
        ).map("".join),
        max_size=4,
    ).map("\n\n".join)
)
def test_markdown_renders_to_the_same_elements(translate, page):
    before, after = map(MarkdownIt().render, (page, translate(page, format="markdown").text))
    assert Structure(after).found == Structure(before).found


@settings(max_examples=25)
@given(st.lists(WORDS.filter(str.isalpha), min_size=1, max_size=10), st.integers(1, 5))
def test_every_term_appears_as_often_as_its_source(translate, words, beam_size):
    glossary = {word.lower(): f"Wort{'abcdefghij'[n]}e" for n, word in enumerate(words[::2])}
    result = translate(" ".join(words), glossary=glossary, beam_size=beam_size).text
    for source, term in glossary.items():
        assert result.count(term) >= [word.lower() for word in words].count(source)
