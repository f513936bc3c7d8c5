import dataclasses
import shutil
import sys

import pytest
import torch

from foveate_export.exporting import gate, quantize
from foveate_export.exporting.bundling import ParityError
from foveate_export.exporting.publishing import publishing
from foveate_export.exporting.transformer_graphs import ServedTransformer
from foveate_export.exporting.translator import export_translator
from foveate_export.importers import import_translator
from foveate_export.models.stack_config import StackConfig
from foveate_export.models.transformer import Transformer, TransformerConfig
from foveate_runtime import Bundle, Translator
from tests.checkpoints import save_t5
from tests.helpers import run_foveate


@pytest.fixture
def small_model(marian_checkpoint):
    """Builds a one-layer network around the tiny checkpoint's tokenizers."""
    imported = import_translator(str(marian_checkpoint))

    def build(**settings):
        torch.manual_seed(0)
        sizes = {"width": 16, "heads": 2, "layers": 1, "feed_forward_width": 16, "max_length": 140}
        stack = StackConfig(**sizes | settings)
        vocabulary = imported.network.config.source_vocabulary
        config = TransformerConfig(encoder=stack, decoder=stack, source_vocabulary=vocabulary)
        return dataclasses.replace(imported, network=Transformer(config))

    return build


def test_t5_small_passes_the_gate_and_defaults_to_int8(t5_bundle):
    manifest = Bundle(t5_bundle).manifest
    assert manifest.default_precision == "int8"
    assert manifest.variants["int8"].gate.score > 95
    assert manifest.variants["fp32"].parity_error < 1e-4


def test_a_bundle_names_no_path_of_this_machine(tiny_bundle):
    for file in [*tiny_bundle.rglob("*.onnx"), tiny_bundle / "manifest.json"]:
        for path in (sys.prefix, str(tiny_bundle.parent.parent), "foveate_export/"):
            assert path.encode() not in file.read_bytes()


def test_the_command_exports_a_gated_t5_on_the_users_sample(tmp_path):
    checkpoint = save_t5(tmp_path / "t5", feed_forward_proj="gated-gelu")
    (tmp_path / "mine.txt").write_bytes(b"\xef\xbb\xbfThe ferry leaves.\r\n\r\nThank you.\r\n")
    done = run_foveate(
        *("export", checkpoint, "--out", tmp_path / "out", "--sample", tmp_path / "mine.txt"),
        *("--source", "en", "--target", "de", "--prompt", "translate:"),
    )
    assert done.returncode == 0, done.stderr
    result = Bundle(tmp_path / "out").manifest.variants["int8"].gate
    assert (result.sample, result.sample_size) == ("mine.txt", 2)


def test_int8_that_fails_the_gate_is_kept_but_is_not_the_default(
    small_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(gate, "CHRF_THRESHOLD", 100.1)
    manifest = export_translator(small_model(positions="learned"), tmp_path / "out")
    assert not manifest.variants["int8"].gate.passed
    with Translator(tmp_path / "out") as translator:
        assert translator.precision == "fp32"


def test_int8_is_not_the_default_without_a_sample(small_model, tmp_path):
    model = dataclasses.replace(small_model(), source_language="fi")
    manifest = export_translator(model, tmp_path / "out")
    assert (manifest.default_precision, manifest.variants["int8"].gate) == ("fp32", None)


def test_a_graph_that_goes_wrong_after_128_steps_is_refused(
    small_model, tiny_bundle, tmp_path, monkeypatch
):
    step = ServedTransformer.step

    def faulty(self, tokens, positions, *rest):
        return step(self, tokens * (positions <= 128), positions, *rest)

    monkeypatch.setattr(ServedTransformer, "step", faulty)
    old = shutil.copytree(tiny_bundle, tmp_path / "out")
    with pytest.raises(ParityError, match="fp32 graphs differ from PyTorch on a long cached run"):
        export_translator(small_model(), old)
    assert list(tmp_path.iterdir()) == [old]
    assert Bundle(old).manifest == Bundle(tiny_bundle).manifest


def test_a_broken_int8_graph_is_refused(small_model, tmp_path, monkeypatch):
    correct = quantize.quantize_weights
    monkeypatch.setattr(quantize, "quantize_weights", lambda weights: correct(weights[::-1]))
    with pytest.raises(ParityError, match="int8 graphs differ"):
        export_translator(small_model(), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_head_size_that_cannot_be_served_is_named(small_model, tmp_path):
    with pytest.raises(ValueError, match="multiple of 8 to be served, not 4"):
        export_translator(small_model(heads=4), tmp_path / "out")


def test_publishing_replaces_a_bundle(tiny_bundle, tmp_path):
    out = shutil.copytree(tiny_bundle, tmp_path / "out")
    with publishing(out) as draft:
        (draft / "new").touch()
    assert [path.name for path in out.iterdir()] == ["new"]


def test_publishing_never_deletes_a_users_file(tiny_bundle, tmp_path):
    out = shutil.copytree(tiny_bundle, tmp_path / "out")
    (out / "notes.txt").touch()
    with pytest.raises(ValueError, match=r"notes\.txt is not part of a bundle"), publishing(out):
        pass
    assert (out / "notes.txt").exists()
