"""What a GPU runs, against fp32 on the CPU. `--device cuda` runs it on one."""

import dataclasses
import logging

import numpy as np
import pytest
import torch

from foveate import Client
from foveate.cli import main
from foveate.launch import launch_server
from foveate_export.exporting import half
from foveate_export.exporting.samples import built_in_images
from foveate_export.exporting.translator import export_translator
from foveate_runtime import (
    Bundle,
    ClassifyOptions,
    EngineSettings,
    GenerateOptions,
    RunFailed,
    TranslateOptions,
    load_model,
)
from foveate_runtime.buckets import Buckets
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.stepper import force
from foveate_runtime.devices import Device
from foveate_runtime.onnx_runtime import IOBinding
from tests.checkpoints import sentences
from tests.devices.kinds import KINDS, of_task, overflowing
from tests.pictures import decoded
from tests.toy_language import RECIPE, toy_pairs, write_pairs

TEXTS = sentences("en")[:12]
FEW_SLOTS = EngineSettings(workers=1, max_slots=7, batch_tokens=400)  # so that rows come and go


@pytest.fixture
def both(bundle_of, kind, device):
    with (
        load_model(bundle_of(kind), precision="fp32", device="cpu") as exact,
        load_model(bundle_of(kind), precision="fp16", device=device, settings=FEW_SLOTS) as halved,
    ):
        assert halved.device == device
        yield exact, halved


def assert_alike(actual, expected):
    """Rounding may tip a near tie, so a few texts may differ, but hardly their scores."""
    same = [(a, b) for a, b in zip(actual, expected, strict=True) if a.text == b.text]
    assert len(same) >= 0.75 * len(expected)
    assert [a.score for a, _ in same] == pytest.approx([b.score for _, b in same], abs=0.02)


@pytest.mark.parametrize("kind", of_task("translation"))
@pytest.mark.parametrize(
    "options",
    [{"scores": True}, {"beam_size": 3}, {"prefix": "the", "glossary": {"the": "ferry"}}],
    ids=["greedy", "beam", "guided"],
)
def test_translations_agree_with_fp32_and_with_those_made_alone(both, options):
    exact, halved = both
    options = TranslateOptions(max_tokens=12, **options)
    together = halved.translate(TEXTS, options)
    assert_alike(together, exact.translate(TEXTS, options))
    assert_alike(together, [halved.translate([text], options)[0] for text in TEXTS])


@pytest.mark.parametrize("kind", of_task("translation"))
def test_every_log_probability_agrees_with_fp32(bundle_of, kind, device):
    bundle, random = Bundle(bundle_of(kind)), np.random.default_rng(0)
    sources = [random.integers(3, 100, length).tolist() for length in (2, 30, 9)]
    targets, asked = random.integers(3, 100, (3, 20)), np.tile(np.arange(100), (3, 20, 1))

    def run(precision, on):
        graphs = Graphs(bundle.sessions(precision, on), bundle.manifest.model.decoder, on)
        return np.array([*force(graphs, sources, targets, asked)])

    exact = run("fp32", Device("cpu"))
    assert np.abs(run("fp16", Device(device)) - exact).mean() < 0.01 * exact.std()


@pytest.mark.parametrize("kind", of_task("text", "image"))
def test_classifications_agree_with_fp32_and_with_those_made_alone(both, kind):
    def probabilities(model, inputs):
        results = model.classify(inputs, ClassifyOptions(top_k=10))
        return np.array(
            [[p for _, p in sorted(map(dataclasses.astuple, r.predictions))] for r in results]
        )

    exact, halved = both
    inputs = TEXTS if KINDS[kind] == "text" else built_in_images(64, 11).inputs
    together = probabilities(halved, inputs)
    assert together == pytest.approx(probabilities(exact, inputs), abs=0.01)
    assert together == pytest.approx(
        np.vstack([probabilities(halved, [i]) for i in inputs]), abs=0.005
    )


@pytest.mark.parametrize("kind", ["sagan"])
def test_images_agree_with_fp32_and_with_those_made_alone(both):
    def pixels(model, **options):
        return np.array(decoded(model.generate(GenerateOptions(seed=1, **options))), float)

    exact, halved = both
    together = pixels(halved, count=30)
    assert np.abs(together - pixels(exact, count=30)).mean() < 0.5
    assert np.abs(together[17] - pixels(halved, start=17)).max() <= 2


def test_a_convolution_meets_only_shapes_that_it_was_warmed_at(sagan_bundle):
    shapes = []

    def open_session():
        [session] = Bundle(sagan_bundle).sessions("fp16").values()
        run = session.run
        shapes.append(own := [])
        session.run = lambda names, inputs: own.append(len(inputs["latents"])) or run(names, inputs)
        return session

    buckets, size = Buckets(open_session, 20), Bundle(sagan_bundle).manifest.model.latent_size
    for rows in (1, 2, 8, 9, 20):
        inputs = {"latents": np.ones((rows, size), "f"), "classes": np.ones((rows, 2), int)}
        assert len(buckets.run(["levels"], inputs | {"blends": np.ones(rows, "f")})[0]) == rows
    assert shapes == [[1, 1], [8, 8, 8], [20, 20, 20]]


@pytest.mark.parametrize("kind", ["marian"])
def test_only_tokens_and_scores_come_back_from_a_step(both, monkeypatch):
    (_, halved), fetched, bind = both, {}, IOBinding.bind_output

    def record(binding, name, kind, number, dtype=None, shape=None, address=None):
        if shape and not name.endswith(".next"):
            fetched[name] = shape[1:] if shape[0] else None
        bind(binding, name, kind, number, dtype, shape, address)

    monkeypatch.setattr(IOBinding, "bind_output", record)
    halved.translate(TEXTS, TranslateOptions(beam_size=3, max_tokens=4))
    assert fetched == {"shortlist": (48,), "log_probabilities": (49,), "attention_scores": None}


def test_the_overflowing_t5_does_overflow(t5):
    network, peaks = overflowing(t5()).network.eval(), {}
    for name, module in network.named_modules():
        if name.endswith(("expand", "contract")):
            module.register_forward_hook(lambda _, i, o, n=name: peaks.update({n: o.abs().max()}))
    network(torch.arange(3, 20)[None], torch.tensor([17]), torch.arange(9)[None])
    assert min(peak for name, peak in peaks.items() if "contract" in name) > 65_504
    assert max(peak for name, peak in peaks.items() if "expand" in name) > 65_504


def test_half_graphs_that_overflow_are_left_out(t5, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(half, "_joins_a_sum", lambda _: False)
    with caplog.at_level(logging.WARNING):
        manifest = export_translator(overflowing(t5()), tmp_path / "bundle", reduced=["fp16"])
    assert list(manifest.variants) == ["fp32"]
    assert "fp16 graphs compute a NaN or an infinity, so the bundle has none" in caplog.text


@pytest.mark.parametrize("kind", ["marian"])
def test_running_out_of_memory_fails_only_the_text_concerned(both, monkeypatch):
    (_, halved), encode = both, Graphs.encode

    def with_little_memory(graphs, sources):
        if max(map(len, sources)) > 100:
            raise MemoryError("no room")
        return encode(graphs, sources)

    monkeypatch.setattr(Graphs, "encode", with_little_memory)
    options = TranslateOptions(split_sentences=False, max_tokens=5)
    with halved.running(halved.prepare([TEXTS[0], "the " * 150, TEXTS[0]], options)) as jobs:
        assert halved.read(jobs[0]).text == halved.read(jobs[2]).text
        with pytest.raises(RunFailed, match="no room"):
            halved.read(jobs[1])


def test_a_model_is_trained_and_served_on_the_device(device, tmp_path):
    recipe, data = tmp_path / "toy.toml", write_pairs(tmp_path / "toy.tsv", toy_pairs(3000))
    recipe.write_text(RECIPE.replace("epochs = 6", "epochs = 10"))
    main(
        ["train", str(recipe), f"--data={data}", f"--out={tmp_path / 'run'}", f"--device={device}"]
    )
    main(["export", str(tmp_path / "run"), f"--out={tmp_path / 'toy'}", "--no-int8"])
    sources, references = zip(*toy_pairs(50, seed=1), strict=True)
    with (
        launch_server(tmp_path / "toy", f"--device={device}", "--precision=fp16") as server,
        Client(server.address) as client,
    ):
        assert [(each.device, each.precision) for each in client.list_models()] == [
            (device, "fp16")
        ]
        results = client.translate(list(sources), model="toy", beam_size=2)
    assert sum(each.text == text for each, text in zip(results, references, strict=True)) >= 45
