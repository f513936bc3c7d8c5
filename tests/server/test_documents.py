"""Documents through the client: what t5-small alone loses, and what is asked for on top."""

import re
import threading

import pytest
from grpc import StatusCode

from foveate import FoveateError
from tests.checkpoints import sentences
from tests.helpers import metric, wait_until

SEVEN = [
    "Gate 4 is shut.",
    "Dr. Vale paid 3.50 euros.",
    "Bus 19 leaves soon.",
    "The cafe opens at 7.",
    "Nobody came.",
    "It rained all day.",
    "We left at 11.",
]


@pytest.fixture
def translate(client):
    return lambda text, **options: client.translate(text, model="en-de", **options)


@pytest.mark.parametrize("text", ["", "?! 🧭 ~", "12.5 %", "{count}", "https://example.org\n"])
def test_what_has_no_words_never_reaches_the_model(translate, text):
    result = translate(text)
    assert (result.text, result.sentences, result.source_tokens) == (text, 0, 0)


def test_a_paragraph_is_its_sentences_in_order(translate):
    result = translate(" ".join(SEVEN))
    assert result.text == " ".join(each.text for each in translate(SEVEN))
    assert result.sentences == 7
    assert translate(" ".join(SEVEN), split_sentences=False).sentences == 1


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Ready 🧭 Bring {count} maps.", ["🧭", "{count} Karten"]),
        ("Meet in Reykjavík with Łukasz.", ["in Reykjavík mit Łukasz"]),
        ("The bakery is called 小龙 and is open.", ["Bäckerei", " 小龙 "]),
        (
            "Open https://example.org/Red-House?id=aB3 today.",
            ["Öffnen Sie", " https://example.org/Red-House?id=aB3"],
        ),
        ("Click <b>Save</b> to keep %s files.", ["<b>Speichern</b>", " %s Dateien"]),
        ("It costs ~5 € \\ day, x < y.", ["kostet ~5 €", " \\ ", "x < y"]),
        ("Stop </s> and then go home.", [" </s> ", "nach Hause"]),
        ("Oil prices rose in Austria and Egypt.", ["Ölpreise", "Österreich", "Ägypten"]),
        (
            "Write to ann@example.com about my_var, and run `make`.",
            ["ann@example.com", "my_var", "`make`"],
        ),
        ("The room is 20 m² and costs ½ as much.", ["20 m²", "½"]),
    ],
)
@pytest.mark.parametrize("beam_size", [1, 3])
def test_nothing_is_lost(translate, text, wanted, beam_size):
    result = translate(text, beam_size=beam_size).text
    assert [result.count(each) for each in wanted] == [1] * len(wanted), result


def test_a_templates_statements_keep_their_order(translate):
    result = translate("I have {% if a %}bought{% else %}sold{% endif %} a red car.").text
    assert re.findall(r"{% (\w+)", result) == ["if", "else", "endif"]


def test_layout_survives_and_a_wrapped_sentence_is_translated_whole(translate):
    lines = ["We have been walking through the old town for most of the", "day, and we are tired."]
    text = f"\ufeff  Good morning.\r\n\r\n\t{lines[0]}\r\n\t{lines[1]}\r\n- Thank you.\tYes. "
    first, blank, *wrapped, last = translate(text).text.split("\r\n")
    assert (first, blank, last) == ("\ufeff  Guten Morgen.", "", "- Vielen Dank.\tJa. ")
    assert [line[0] for line in wrapped] == ["\t"] * 2
    assert " ".join(wrapped).split() == translate(" ".join(lines)).text.split()


def test_html_keeps_its_structure_and_its_tags_follow_their_words(translate):
    page = (
        "<title>Good morning.</title><style>p { color: red }</style>\n"
        '<p class="the dog">I have <b>bought</b> a <a href="?a=1&amp;b" title="a > b">red '
        "<i>car</i></a>.<br>Tom &amp; Ann run <code>a &lt; b</code>.<!-- the cat --></p>\n"
        "<ul translate=no><li>The dog<li translate=yes>Thank you.<li>The cat</ul>"
        "<script>if (a<b) say('the dog')</script>"
    )
    head, paragraph, rest = translate(page, format="html").text.split("\n")
    assert head == "<title>Guten Morgen.</title><style>p { color: red }</style>"
    assert paragraph.startswith(
        '<p class="the dog">Ich habe ein <a href="?a=1&amp;b" title="a > b">rotes <i>Auto</i></a> '
        "<b>gekauft</b>.<br>Tom &amp; Ann"
    )
    assert "<code>a &lt; b</code>" in paragraph
    assert paragraph.endswith(".<!-- the cat --></p>")
    assert rest == page.split("\n")[2].replace("Thank you.", "Vielen Dank.")


def test_markdown_keeps_its_structure(translate):
    def page(morning, bought, thanks):
        return (
            f"---\ntitle: The dog\n---\n# {morning}\n\n> {bought}\n\n```\nthe dog\n```\n\n"
            f"| {thanks} | `the dog` |\n|---|---|\n\n- [x] {thanks} ![the dog](a.png)\n\n"
            f"<div>\n{morning}\n</div>\n\n[docs]: https://example.org/the/dog\n"
        )

    english = 'I have **bought** a [red *car*](a_b.html "the car").'
    german = 'Ich habe ein [rotes *Auto*](a_b.html "the car") **gekauft**.'
    result = translate(page("Good morning.", english, "Thank you."), format="markdown")
    assert result.text == page("Guten Morgen.", german, "Vielen Dank.")


@pytest.mark.parametrize(
    ("format", "term", "written"),
    [
        ("html", "<script>&", "&lt;script&gt;&amp;"),
        ("markdown", "[a](b) *c* <i>", r"\[a\](b) \*c\* \<i\>"),
    ],
)
def test_translated_text_stays_text(translate, format, term, written):
    for text in ("cart", "The cart is red."):
        assert written in translate(text, format=format, glossary={"cart": term}).text


def test_a_number_that_comes_first_begins_no_markdown_list(translate):
    result = translate("May 3 is a holiday.", format="markdown", prefix="3. Mai")
    assert result.text.startswith("3\\. Mai ")


def test_the_glossary_is_enforced_on_whole_words_outside_addresses(translate):
    glossary = {"cart": "Korb", "shopping cart": "Einkaufstüte", "US": "Übersee", "door": "Öse"}
    text = "Add it to your Cart. The shopping cart is at the door. See us at example.org/cart."
    result = translate(text, glossary=glossary).text
    assert [result.count(term) for term in glossary.values()] == [1, 1, 0, 1], result
    assert "Ihrem Korb" in result
    assert "example.org/cart" in result
    assert "Wagen" not in result


@pytest.mark.parametrize("prefix", ["Bitte", "Öffne bitte 🧭", "Hallo {name}, mach"])
def test_a_translation_continues_its_prefix(translate, prefix):
    result = translate("Open the door, {name} 🧭 and come in. Thank you.", prefix=prefix).text
    assert result.startswith(prefix)
    assert [result.count(each) for each in ("Tür", "{name}", "🧭", " Vielen Dank.")] == [1] * 4


def test_alignment_links_words_by_their_offsets_in_the_document(translate):
    text = "<p>🧭 Yes. I have <b>bought</b> a red car for Łukasz.</p>"
    result = translate(text, format="html", alignment=True)
    pairs = {(text[a:b], result.text[c:d]) for a, b, c, d in result.alignment}
    assert {("Yes", "Ja"), ("bought", "gekauft"), ("car", "Auto"), ("Łukasz", "Łukasz")} <= pairs
    plain = translate(text, format="html")
    assert (plain.text, plain.alignment) == (result.text, ())


def test_a_document_streams_in_order(client, translate):
    text = f" {SEVEN[0]} Click <b>Save</b>.\n\nOpen the door. " + " ".join(SEVEN) + "\n"
    *pieces, last = client.translate_stream(text, model="en-de")
    assert "".join(piece.text for piece in pieces) == last.translation.text == translate(text).text
    assert len(pieces) > 10


def test_a_short_request_does_not_wait_for_a_large_document(server, client, translate):
    stream = client.translate_stream("\n".join(sentences("en") * 500), model="en-de")
    received = [next(stream).text]
    reader = threading.Thread(target=lambda: received.extend(p.text for p in until_set(stream)))
    answered = threading.Event()

    def until_set(pieces):
        while not answered.is_set():
            yield next(pieces)

    reader.start()
    assert translate("Good morning.").text == "Guten Morgen."
    assert metric(server.metrics_url, "foveate_queue_length", model="en-de") <= 32
    answered.set()
    reader.join()
    stream.close()
    assert "".join(received).count("\n") < 1000  # of 20,000
    wait_until(lambda: metric(server.metrics_url, "foveate_slots_in_use") == 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": "Yes. " * 400_001}, "2,000,005 characters; the limit is 2,000,000"),
        ({"format": "pdf"}, "one of text, html, markdown"),
        ({"glossary": {"cart": " "}}, "must be from 1 to 200"),
        ({"glossary": {str(n): "a" for n in range(10_001)}}, "size must be from 0 to 10000"),
        ({"prefix": "ein Hund " * 9, "max_tokens": 5}, "prefix's tokens must be from 0 to 4"),
    ],
    ids=range(5),
)
def test_a_bad_request_is_refused(translate, arguments, message):
    with pytest.raises(FoveateError, match=message) as caught:
        translate(**{"text": "Yes."} | arguments)
    assert caught.value.code is StatusCode.INVALID_ARGUMENT
