"""Each diagnosis on a model broken on purpose, and on healthy ones."""

import warnings

import pytest
import torch

from foveate.cli import main
from foveate_export.data.batches import Examples
from foveate_export.importers import import_translator
from foveate_export.inspection.diagnoses import diagnose
from foveate_export.inspection.heat_maps import attention_map
from foveate_export.inspection.measures import measure
from foveate_runtime import Translator
from tests.checkpoints import sentences
from tests.toy_language import CIPHER, toy_pairs

PAIRS = toy_pairs(100, seed=2)


@pytest.fixture
def model(transformer_run):
    return import_translator(str(transformer_run))


def symptoms(model, pairs=PAIRS):
    return [each.symptom for each in diagnose(measure(model.network, Examples(pairs, model)))]


def test_healthy_models_get_no_diagnosis(model, rnn_run, t5_bundle):
    assert symptoms(model) == symptoms(import_translator(str(rnn_run))) == []
    with Translator(t5_bundle) as translator:
        targets = [each.text for each in translator.translate(sentences("en"))]
    t5 = import_translator("google-t5/t5-small", "en", "de")
    assert symptoms(t5, list(zip(sentences("en"), targets, strict=True))) == []


def test_training_prints_that_a_tiny_rate_leaves_attention_uniform(
    train_arguments, tmp_path, capsys
):
    main(train_arguments(tmp_path, "training.learning_rate=1e-7", data="few"))
    assert "Attention is near uniform" in capsys.readouterr().out


def test_queries_that_ignore_the_decoder_leave_attention_stuck(model):
    query = model.network.decoder.layers[0].cross_attention.query
    query.weight.data.zero_()
    query.bias.data = 20 * torch.randn(32, generator=torch.Generator().manual_seed(0))
    assert "Attention is stuck on a few positions" in symptoms(model)


def test_a_choked_path_makes_gradients_vanish(model):
    model.network.encoder.norm.weight.data *= 1e-6
    assert "Gradients vanish" in symptoms(model)


def test_positions_that_were_never_trained_fail_on_long_inputs(model):
    assert symptoms(model, toy_pairs(100, (2, 40))) == ["Quality falls on long inputs"]


@pytest.mark.parametrize("kind", ["transformer", "rnn"])
def test_the_map_aligns_each_word_with_its_translation(kind, request):
    model = import_translator(str(request.getfixturevalue(f"{kind}_run")))
    attention = attention_map(model, "bas mut kit dot nes")
    assert attention.translation.split() == [CIPHER[word] for word in attention.keys[:-1]]
    assert attention.queries[:-1] == attention.translation.split()
    torch.testing.assert_close(attention.weights.sum(-1), torch.ones(attention.weights.shape[:-1]))
    assert attention.weights[0].mean(0).argmax(-1)[:5].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("place", ["cross", "encoder", "decoder"])
def test_the_command_reports_and_draws_chinese(transformer_run, tmp_path, capsys, place):
    out = tmp_path / "map.png"
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")  # matplotlib's word for an empty box
        text = "--text=我们说话 $a_$"
        main(["inspect", str(transformer_run), text, f"--attention={place}", f"--out={out}"])
    assert out.read_bytes().startswith(b"\x89PNG")
    assert "No fault was found." in capsys.readouterr().out
