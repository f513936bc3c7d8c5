"""What the model is shown of a document."""

import pytest

from foveate_export.data.vocabulary import train_vocabulary
from foveate_runtime import TranslateOptions
from foveate_runtime.documents.glossary import Glossary
from foveate_runtime.documents.planning import plan
from foveate_runtime.documents.sentence import ModelTraits
from foveate_runtime.documents.spelling import Spelling
from foveate_runtime.manifest import DecoderSpec, TextSpec, TranslationSpec
from foveate_runtime.text import TextCodec
from tests.checkpoints import sentences


def traits(source, target):
    """A model with a byte-level vocabulary, as training makes them."""
    tokenizer = train_vocabulary(sentences(source) + sentences(target), 900)
    codec = TextCodec(tokenizer, tokenizer, (), (0,))
    limits = {"max_source_tokens": 100, "max_target_tokens": 300}
    decoder = DecoderSpec(vocabulary_size=900, start_token=1, end_token=0, states=(), **limits)
    files = {
        "source_tokenizer": "",
        "target_tokenizer": "",
        "source_prefix": (),
        "source_suffix": (),
    }
    text = TextSpec(source_language=source, target_language=target, **files)
    spelling = Spelling(codec, TranslationSpec(text=text, decoder=decoder))
    return ModelTraits(source, target, codec, spelling, decoder, attends=True, slots=8)


ENGLISH = traits("en", "de")


def planned(text, model=ENGLISH, **options):
    return list(plan(text, model, TranslateOptions(**options), Glossary({})))


def shown(text, **options):
    return [each.draft.text for each in planned(text, **options)]


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. Vale paid 3.50 at 5 p.m. on Jan. 2.", "J. K. Rowling left."],
        ['He said, "Stop.', 'Go home."', '"Why?" she asked.', "(It was late.)", "Yes."],
        ["See X1.", "Use X1 now."],
    ],
)
def test_sentences_end_where_a_reader_ends_them(parts):
    assert shown(" ".join(parts).replace("X1", "example.org/A.B")) == parts


def test_sentences_are_joined_as_the_target_language_joins_them():
    chinese = planned("他说：“你好。”我走了！你呢？", traits("zh", "en"))
    assert [(each.lead.endswith(" "), each.draft.text[:2]) for each in chinese] == [
        (False, "他说"),
        (True, "我走"),
        (True, "你呢"),
    ]
    english = planned("Yes. No.\nStop.", traits("en", "zh"))
    assert [each.lead for each in english] == ["", "", "\n"]


def test_bytes_that_a_model_never_saw_together_are_not_trusted_to_it():
    assert shown("Don’t meet Łukasz 🧭 in 小龙 for 5€.") == ["Don't meet X1 in X2 for 5."]


def test_a_stand_in_differs_from_all_that_the_text_holds():
    assert shown("The X1 is {colour}.") == ["The X1 is Q1."]


@pytest.mark.parametrize("split_sentences", [True, False])
def test_a_long_sentence_is_split_at_its_strongest_boundaries_and_none_is_cut(split_sentences):
    clause = "the ferry leaves at six, and the train leaves at seven;"
    parts = planned(" ".join([clause] * 40), split_sentences=split_sentences)
    assert " ".join(each.draft.text for each in parts) == " ".join([clause] * 40)
    assert all(each.draft.text.endswith(";") and len(each.job.source) <= 100 for each in parts)
    assert "".join(shown("x" * 5000, split_sentences=split_sentences)) == "x" * 5000


def test_only_wrapped_lines_are_joined():
    long = "We walked through the old town for most of the"
    assert shown(f"{long}\nday and saw the harbour and the station with\nTom.") == [
        f"{long} day and saw the harbour and the station with Tom."
    ]
    for text in (f"{long}\nDay Two", "milk\neggs", f"{long}\n\nday", f"{long}\na) day"):
        assert len(shown(text)) == 2
    assert len(shown(f"{long}\nday", split_sentences=False)) == 2


def test_the_links_of_a_menu_are_not_one_sentence():
    assert shown("<a>Home</a> <a>about us</a>", format="html") == ["Home", "about us"]
    assert shown("See <a>Home</a> <a>now</a>", format="html") == ["See Home now"]
