from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foveate_runtime import Classifier, EngineSettings, GenerateOptions, Generator
from foveate_runtime.generating.frames import frames
from foveate_runtime.manifest import GenerationSpec
from tests.helpers import Turnstile
from tests.pictures import decoded

SPEC = GenerationSpec(image_size=32, latent_size=64, labels=("a", "b", "c"), tokens=1)


@pytest.fixture(scope="module", params=["fp32", "int8"])
def generator(request, sagan_bundle):
    with Generator(sagan_bundle, precision=request.param) as model:
        yield model


def latents(**options):
    return np.array([frame.latent for frame in frames(SPEC, GenerateOptions(**options))])


@settings(max_examples=15)
@given(st.integers(0, 2**63 - 1), st.integers(1, 30), st.data())
def test_an_image_is_the_same_alone_and_at_any_count(generator, seed, count, data):
    number = data.draw(st.integers(0, count - 1))
    among = generator.generate(GenerateOptions(seed=seed, count=count))
    assert generator.generate(GenerateOptions(seed=seed, start=number)) == [among[number]]


def test_requests_share_a_batch_and_change_nothing_for_each_other(generator, sagan_bundle):
    requests = [GenerateOptions(seed=seed, count=2, label=seed) for seed in range(5)]
    one = EngineSettings(workers=1)
    with Generator(sagan_bundle, precision=generator.precision, settings=one) as model:
        first, *others = (job for each in requests for job in model.prepare(each))
        with Turnstile(model.engine) as turnstile:
            model.engine.submit([first])
            turnstile.await_step(1)
            model.engine.submit(others)
            turnstile.step()
        assert turnstile.batch_sizes == [1, 4]
        assert [model.read(job) for job in (first, *others)] == [*map(generator.generate, requests)]


def test_a_seed_means_the_same_latent_in_every_release():
    assert latents(seed=7, start=2)[0, :3] == pytest.approx(
        [0.232301, -1.668966, -1.294358], abs=1e-6
    )


@pytest.mark.parametrize("truncation", [None, 0.5, 2])
def test_latents_follow_the_truncated_normal_distribution(truncation):
    values, normal = np.sort(latents(seed=0, count=500, truncation=truncation), None), NormalDist()
    tail = normal.cdf(-(truncation or 10))
    shares = (np.array([normal.cdf(value) for value in values]) - tail) / (1 - 2 * tail)
    assert np.abs(shares - np.linspace(0, 1, len(values))).max() < 0.01  # Kolmogorov's distance
    assert np.abs(values).max() <= (truncation or 10)


def test_the_callers_latents_draw_what_the_seeds_do(generator):
    seeded = generator.generate(GenerateOptions(seed=4, count=3, label="ship"))
    assert generator.generate(GenerateOptions(latents=latents(seed=4, count=3), label=8)) == seeded


def test_interpolation_moves_gradually_from_image_to_image(generator):
    ends = generator.generate(GenerateOptions(seed=1, count=3))
    film = generator.generate(GenerateOptions(seed=1, count=3, interpolate=19))
    assert film[::20] == ends
    assert len({each.label for each in ends}) > 1
    steps, leaps = (np.abs(np.diff(decoded(e), axis=0)).mean((1, 2, 3)) for e in (film, ends))
    assert 0 < steps.min() < steps.max() < leaps.max() / 4


def test_opposite_latents_interpolate_without_a_nan(generator):
    options = GenerateOptions(latents=[[1] * 64, [-1] * 64], interpolate=1)
    assert len(generator.generate(options)) == 3


def test_the_shipped_generator_draws_classes_that_the_classifier_finds(generator, cifar10_bundle):
    images = generator.generate(GenerateOptions(seed=0, count=200))
    with Classifier(cifar10_bundle) as classifier:
        found = classifier.classify([each.png for each in images])
    assert np.mean([a.label == b.label for a, b in zip(images, found, strict=True)]) >= 0.4
    assert len({each.png for each in images}) == 200
