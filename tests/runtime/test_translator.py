"""Translations against transformers, and against themselves in other company."""

import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from foveate_runtime import EngineSettings, FinishReason, InvalidInput, TranslateOptions, Translator
from tests.checkpoints import sentences
from tests.helpers import Turnstile

LINES = sentences("en")


def answer(translation):
    """All that a translation says, its timings aside. Scores must agree to the last bit."""
    return replace(translation, queue_seconds=0, first_token_seconds=0, total_seconds=0)


@pytest.fixture(scope="module", params=["fp32", "int8"])
def crowded(request, tiny_bundle):
    limits = EngineSettings(workers=2, max_slots=7)
    with Translator(tiny_bundle, precision=request.param, settings=limits) as translator:
        yield translator


@pytest.mark.parametrize("beam_size", [1, 4])
def test_t5_small_in_fp32_says_what_transformers_says(t5_bundle, beam_size):
    tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small")
    prompts = [f"translate English to German: {line}" for line in LINES[:8]]
    tokens = AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small").generate(
        **tokenizer(prompts, padding=True, return_tensors="pt"), num_beams=beam_size, max_length=99
    )
    with Translator(t5_bundle, precision="fp32") as translator:
        results = translator.translate(LINES[:8], TranslateOptions(beam_size=beam_size))
    assert [r.text for r in results] == tokenizer.batch_decode(tokens, skip_special_tokens=True)
    assert {r.finish_reason for r in results} == {FinishReason.END}


@pytest.mark.parametrize(("beam_size", "penalty"), [(1, 1.0), (3, 1.0), (4, 0.0), (5, 2.0)])
def test_marian_n_best_lists_are_those_of_transformers(marian_checkpoint, tiny, beam_size, penalty):
    tokenizer = AutoTokenizer.from_pretrained(marian_checkpoint)
    model = AutoModelForSeq2SeqLM.from_pretrained(marian_checkpoint)
    options = TranslateOptions(
        beam_size=beam_size, n_best=beam_size, length_penalty=penalty, max_tokens=20
    )
    results = tiny.translate(LINES[:12], options)
    for line, result in zip(LINES, results, strict=False):
        expected = model.generate(
            **tokenizer(line, return_tensors="pt"),
            num_beams=beam_size,
            num_return_sequences=beam_size,
            length_penalty=penalty,
            max_new_tokens=20,
            output_scores=True,
            return_dict_in_generate=True,
        )
        ranked = [result, *result.alternatives]
        texts = tokenizer.batch_decode(expected.sequences, skip_special_tokens=True)
        assert [each.text for each in ranked] == [text or line for text in texts]
        if beam_size > 1:
            scores = expected.sequences_scores.tolist()
            assert [each.score for each in ranked] == pytest.approx(scores, abs=1e-3)
    assert any(result.finish_reason is FinishReason.END for result in results)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_text_is_the_same_alone_beside_100_others_and_joining_mid_batch(t5_bundle, precision):
    texts = [LINES[3], LINES[12]]
    kinds = [
        TranslateOptions(),
        TranslateOptions(scores=True),
        TranslateOptions(beam_size=4, n_best=4),
        TranslateOptions(glossary={"the": "jene"}, prefix="Nun", scores=True, alignment=True),
    ]
    others = [" ".join(line.split()[:n]) for n, line in itertools.product((2, 5, 9), LINES)][:100]
    with Translator(t5_bundle, precision=precision, settings=EngineSettings(workers=1)) as model:

        def subjects():
            return [job for options in kinds for job in model.prepare(texts, options)]

        def company():
            beams = model.prepare(others[:5], TranslateOptions(beam_size=3))
            return beams + model.prepare(others[5:], TranslateOptions(max_tokens=12))

        alone = [answer(model.translate([t], options)[0]) for options in kinds for t in texts]

        with model.running((jobs := subjects()) + company()):
            assert [answer(model.read(job)) for job in jobs] == alone

        with Turnstile(model.engine) as turnstile, model.running(company()[:40]):
            turnstile.await_step(1)
            turnstile.step()
            with model.running(subjects()) as jobs:
                turnstile.open()
                assert [answer(model.read(job)) for job in jobs] == alone
        assert turnstile.batch_sizes[2] > len(jobs)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(LINES), st.integers(1, 4), st.booleans()), max_size=12))
def test_any_mix_of_requests_gets_the_answers_given_alone(crowded, requests):
    asked = [(t, TranslateOptions(beam_size=n, n_best=n, scores=s)) for t, n, s in requests]
    with crowded.running([crowded.prepare([text], options)[0] for text, options in asked]) as jobs:
        together = [answer(crowded.read(job)) for job in jobs]
    assert together == [answer(crowded.translate([text], options)[0]) for text, options in asked]
    assert crowded.engine.slots_in_use == 0


@settings(max_examples=40)
@given(st.sampled_from(LINES) | st.text(max_size=30), st.integers(1, 3))
def test_a_stream_adds_up_to_the_translation(crowded, text, beam_size):
    options = TranslateOptions(beam_size=beam_size)
    *pieces, last = crowded.stream(text, options)
    assert "".join(piece.text for piece in pieces) == last.translation.text
    assert answer(last.translation) == answer(crowded.translate([text], options)[0])


def test_a_cut_translation_says_so(t5_bundle):
    with Translator(t5_bundle) as translator:
        [whole] = translator.translate([LINES[0]])
        [cut] = translator.translate([LINES[0]], TranslateOptions(max_tokens=3))
    assert (cut.finish_reason, cut.target_tokens) == (FinishReason.LENGTH, 3)
    assert whole.finish_reason is FinishReason.END
    assert whole.text.startswith(cut.text)


def test_blank_texts_never_reach_the_model(tiny):
    steps = []
    tiny.engine.on_step = steps.append
    assert [each.text for each in tiny.translate(["", " \t\n"])] == ["", ""]
    assert tiny.translate([]) == steps == []


def test_the_longest_source_is_read_whole_and_a_longer_one_in_parts(tiny):
    results = tiny.translate(["the " * 255, "the " * 256], TranslateOptions(split_sentences=False))
    assert [(each.sentences, each.source_tokens) for each in results] == [(1, 256), (2, 258)]
    with pytest.raises(InvalidInput, match="2,000,001 characters") as caught:
        tiny.translate(["fine", "x" * 2_000_001])
    assert caught.value.index == 1


@pytest.mark.parametrize(
    "options",
    [
        {"beam_size": 0},
        {"beam_size": 17},
        {"n_best": 2},
        {"length_penalty": float("nan")},
        {"max_tokens": 0},
        {"max_tokens": 257},
    ],
)
def test_a_bad_option_is_named_with_its_range(tiny, options):
    with pytest.raises(InvalidInput, match=f"{next(iter(options))}.* must be from"):
        tiny.translate(["text"], TranslateOptions(**options))


def test_one_string_is_not_taken_for_a_list_of_letters(tiny):
    with pytest.raises(TypeError, match="list of strings"):
        tiny.translate("text")
