import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from foveate.commands.demo import SOURCES
from foveate_export.exporting.samples import built_in_images
from foveate_runtime import Classifier, ClassifyOptions, EngineSettings, InvalidInput, RunFailed
from foveate_runtime.classifying.graph import ClassifierGraph
from foveate_runtime.manifest import WindowSpec
from foveate_runtime.windows import WindowCodec
from tests.checkpoints import sentences
from tests.helpers import Turnstile

LINES = sentences("en")
ONE_WORKER = EngineSettings(workers=1)


@pytest.fixture(scope="module")
def sentiment(sentiment_bundle):
    with Classifier(sentiment_bundle, precision="fp32") as classifier:
        yield classifier


def test_probabilities_and_attention_are_those_of_transformers(sentiment):
    [name] = SOURCES["sentiment"]
    oracle = AutoModelForSequenceClassification.from_pretrained(name, attn_implementation="eager")
    texts = ["a dull and tired film", "it was good but long"]  # a token a word
    for text, ours in zip(
        texts, sentiment.classify(texts, ClassifyOptions(attention=True)), strict=True
    ):
        tokens = AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
        with torch.no_grad():
            theirs = oracle(tokens, output_attentions=True)
        assert ours.label == oracle.config.id2label[int(theirs.logits.argmax())]
        assert ours.probability == pytest.approx(float(theirs.logits.softmax(1).max()), abs=1e-5)
        weights = theirs.attentions[-1][0, :, 0, 1:-1].mean(0)
        assert [text[each.start : each.end] for each in ours.spans] == text.split()
        assert [e.weight for e in ours.spans] == pytest.approx(weights / weights.sum(), abs=1e-4)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("kind", ["sentiment", "cifar10", "tiny_vit"])
def test_an_answer_does_not_depend_on_its_batch_mates(request, kind, precision):
    generator = random.Random(0)
    inputs = [" ".join(generator.sample(LINES, generator.randint(1, 3))) for _ in range(20)]
    inputs = inputs if kind == "sentiment" else built_in_images(64).inputs
    bundle, sizes = request.getfixturevalue(f"{kind}_bundle"), []
    with Classifier(bundle, precision=precision, settings=ONE_WORKER) as classifier:
        alone = [classifier.classify([each])[0].predictions for each in inputs]
        classifier.engine.on_step = sizes.append
        assert [each.predictions for each in classifier.classify(inputs)] == alone
    assert max(sizes) > 3


def test_a_long_text_is_read_to_its_end(sentiment):
    opening = "The film has actors. " * 102  # just fills the first window
    endings = ["It is wonderful. I love it. " * 60, "It is terrible. I hate it. " * 60]
    texts = [opening + ending for ending in endings]
    good, bad = sentiment.classify(texts, ClassifyOptions(attention=True))
    assert (good.label, bad.label, good.windows) == ("POSITIVE", "NEGATIVE", 2)
    assert good.spans[-1].end == len(texts[0].rstrip())
    assert sum(span.weight for span in good.spans) == pytest.approx(1, abs=1e-4)


@given(count=st.integers(0, 300), limit=st.integers(3, 40))
def test_windows_hold_every_token_once(count, limit):
    spec = WindowSpec(prefix=(-1,), suffix=(-2,), max_tokens=limit)
    windows = WindowCodec(Tokenizer(models.BPE()), spec).split(range(count))
    assert [token for window in windows for token in window[1:-1]] == list(range(count))
    assert all(len(each) <= limit and (each[0], each[-1]) == (-1, -2) for each in windows)
    assert (len(windows) - 1) * (limit - 2) < count


def test_a_short_text_does_not_wait_for_a_long_one(sentiment_bundle):
    with (
        Classifier(sentiment_bundle, settings=ONE_WORKER) as classifier,
        Turnstile(classifier.engine) as turnstile,
        classifier.running([*classifier.prepare(["word " * 5000], ClassifyOptions())]) as [long],
    ):
        turnstile.await_step(1)
        with classifier.running([*classifier.prepare(["Good."], ClassifyOptions())]) as [short]:
            turnstile.step()
            turnstile.step()
            assert short.done.done()
            assert not long.done.done()


def test_a_failed_run_fails_only_its_own_input(sentiment, monkeypatch):
    run = ClassifierGraph.run

    def failing(graph, rows):
        if any(len(row) == 3 for row in rows):
            raise RuntimeError("broken")
        return run(graph, rows)

    monkeypatch.setattr(ClassifierGraph, "run", failing)
    with sentiment.running([*sentiment.prepare(["good", *LINES[:9]], ClassifyOptions())]) as jobs:
        with pytest.raises(RunFailed, match="broken"):
            sentiment.read(jobs[0])
        assert all(sentiment.read(job).label for job in jobs[1:])


@pytest.mark.parametrize(
    ("content", "message"),
    [(" \n", "blank"), (b"\x89PNG", "texts, not images"), ("a" * 1_000_001, "the limit is")],
    ids=["blank", "image", "huge"],
)
def test_a_bad_input_is_named(sentiment, content, message):
    with pytest.raises(InvalidInput, match=message) as caught:
        sentiment.classify(["Fine.", content])
    assert caught.value.index == 1
