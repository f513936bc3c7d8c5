"""Queueing, cancellation and failure, observed between steps."""

from dataclasses import replace

import numpy as np
import pytest

from foveate_runtime import (
    EngineSettings,
    InvalidInput,
    Overloaded,
    RunFailed,
    TranslateOptions,
    Translator,
)
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.stepper import Stepper
from tests.helpers import Turnstile, wait_until

TEXT = "The ferry leaves at half past six."
GREEDY = TranslateOptions()


def prepared(translator, texts, options, change):
    """Documents of one sentence each, whose jobs `change` has been at."""
    documents = translator.prepare(texts, options)
    for index, document in enumerate(documents):
        change(index, document._first.job)
    return documents


def endless(translator, count, options=GREEDY, text=TEXT):
    """Jobs that run to their token limit."""

    def change(_, job):
        job.search.end_token, job.search.source = -1, ()

    return prepared(translator, [text] * count, replace(options, split_sentences=False), change)


@pytest.fixture
def cramped(tiny_bundle):
    limits = EngineSettings(workers=1, max_slots=5, max_queue=6, cache_mb=1)
    with Translator(tiny_bundle, precision="fp32", settings=limits) as translator:
        yield translator


def test_greedy_and_beam_rows_share_a_step(tiny):
    jobs = endless(tiny, 2) + endless(tiny, 1, TranslateOptions(beam_size=4))
    with Turnstile(tiny.engine) as turnstile, tiny.running(jobs):
        turnstile.await_step(1)
        turnstile.step()
        assert turnstile.batch_sizes == [3, 6]


def test_a_cancelled_job_leaves_at_the_next_step_and_a_new_one_joins(tiny):
    with Turnstile(tiny.engine) as turnstile, tiny.running(endless(tiny, 3)) as jobs:
        turnstile.await_step(1)
        jobs[0].done.cancel()
        turnstile.step()
        with tiny.running(endless(tiny, 2)):
            turnstile.step()
        assert turnstile.batch_sizes == [3, 2, 4]
    wait_until(lambda: tiny.engine.slots_in_use == 0)


def test_an_expired_call_leaves_the_batch_and_the_queue(cramped):
    with Turnstile(cramped.engine) as turnstile:
        with pytest.raises(TimeoutError):
            cramped.translate([TEXT] * 6, timeout=0.3)
        assert cramped.engine.waiting == 0
    wait_until(lambda: cramped.engine.slots_in_use == 0)
    assert turnstile.batch_sizes == [5]


def test_closing_a_stream_cancels_it(t5_bundle):
    with Translator(t5_bundle, settings=EngineSettings(workers=1)) as translator:
        with Turnstile(translator.engine) as turnstile:
            stream = translator.stream(TEXT)
            assert next(stream).text
            stream.close()
        wait_until(lambda: translator.engine.slots_in_use == 0)
    assert turnstile.batch_sizes == [1]


def test_a_full_queue_refuses_a_whole_request_and_keeps_the_rest(cramped):
    with Turnstile(cramped.engine) as turnstile, cramped.running(endless(cramped, 6)) as jobs:
        turnstile.await_step(1)
        assert (cramped.engine.slots_in_use, cramped.engine.waiting) == (5, 1)
        with pytest.raises(Overloaded, match="1 of 6 inputs are waiting"):
            cramped.translate([TEXT] * 6)
        assert cramped.engine.waiting == 1
        turnstile.open()
        assert len({cramped.read(job).text for job in jobs}) == 1


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([TEXT] * 7, GREEDY, "at most 6 inputs"),
        ([TEXT], TranslateOptions(beam_size=6), "beam_size must be at most 5"),
        (
            ["the " * 255],
            TranslateOptions(beam_size=4, max_tokens=256, split_sentences=False),
            "does not fit in a cache",
        ),
    ],
)
def test_what_can_never_fit_is_invalid_and_not_overload(cramped, texts, options, message):
    with pytest.raises(InvalidInput, match=message):
        cramped.translate(texts, options)


def test_long_texts_wait_for_memory_though_slots_are_free(cramped):
    jobs = endless(cramped, 4, TranslateOptions(max_tokens=256), "the " * 255)
    with Turnstile(cramped.engine) as turnstile, cramped.running(jobs):
        turnstile.await_step(1)
        assert cramped.engine.slots_in_use == 3
        turnstile.open()
        assert len({cramped.read(job).text for job in jobs}) == 1


def test_a_text_that_breaks_the_encoder_fails_alone(tiny):
    [expected] = tiny.translate([TEXT])

    def change(index, job):
        job.source[0] += 10**6 * (index == 1)  # outside the vocabulary

    jobs = prepared(tiny, [TEXT] * 3, GREEDY, change)
    with tiny.running(jobs):
        assert tiny.read(jobs[0]).text == tiny.read(jobs[2]).text == expected.text
        with pytest.raises(RunFailed, match="the encoder failed"):
            tiny.read(jobs[1])


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("options", [GREEDY, TranslateOptions(beam_size=2)])
def test_a_nan_fails_its_own_text_and_does_not_linger_in_the_slot(
    tiny_bundle, monkeypatch, precision, options
):
    encode = Graphs.encode

    def poison_the_first(graphs, sources):
        encoded = encode(graphs, sources)
        encoded["source"].numpy()[: len(sources[0])] = np.nan
        return encoded

    with Translator(tiny_bundle, precision=precision, settings=EngineSettings(workers=1)) as model:
        [expected] = model.translate([TEXT], options)
        with monkeypatch.context() as patch:
            patch.setattr(Graphs, "encode", poison_the_first)
            with model.running(model.prepare([TEXT[:-1] * 3, TEXT], options)) as [bad, good]:
                assert model.read(good).text == expected.text
                with pytest.raises(RunFailed, match="NaN"):
                    model.read(bad)
        assert model.translate([TEXT], options)[0].text == expected.text


def test_the_worker_outlives_a_failed_step(tiny, monkeypatch):
    def run_out_of_memory(*_):
        raise MemoryError("no room")

    [expected] = tiny.translate([TEXT])
    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "step", run_out_of_memory)
        with pytest.raises(RunFailed, match="no room"):
            tiny.translate([TEXT] * 3)
    assert tiny.translate([TEXT])[0].text == expected.text


def test_closing_fails_what_is_unfinished(cramped):
    jobs = endless(cramped, 6, TranslateOptions(max_tokens=256))
    with cramped.running(jobs):
        cramped.close()
        assert all(job.done.done() for job in jobs)
    with pytest.raises(RunFailed, match="closed"):
        cramped.read(jobs[-1])
    with pytest.raises(RunFailed, match="closed"):
        cramped.translate([TEXT])
