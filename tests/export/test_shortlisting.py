import numpy as np
import pytest
import torch
from onnx_ir.passes.common import RemoveUnusedNodesPass
from torch import nn
from torch.export import Dim

from foveate_export.exporting import shortlisting
from foveate_export.exporting.saving import WEIGHTS_FILE, save_graphs
from foveate_export.exporting.tracing import trace
from foveate_runtime import Bundle
from foveate_runtime.sessions import open_sessions

WIDTH = 64


def shortlisted(layer, states, folder, monkeypatch):
    monkeypatch.setattr(shortlisting, "SMALLEST_LAYER", 0)
    step = trace(layer, layer, {"states": (states[:3], {0: Dim("rows")})}, ["logits"])
    step.opset_imports["com.microsoft"] = 1
    shortlisting.shortlist_by_estimate(step, states.numpy())
    paths = save_graphs({"step": RemoveUnusedNodesPass()(step).model}, folder / "onnx")
    return open_sessions(paths, folder / "onnx" / WEIGHTS_FILE)["step"]


@pytest.mark.parametrize(("vocabulary", "bias"), [(4000, False), (4003, False), (4003, True)])
def test_the_likeliest_tokens_are_listed_and_any_can_be_asked_for(
    vocabulary, bias, tmp_path, monkeypatch
):
    torch.manual_seed(0)
    layer = nn.Linear(WIDTH, vocabulary, bias).requires_grad_(False)
    states = torch.randn(1200, WIDTH) * 0.9 ** torch.arange(WIDTH) @ torch.randn(WIDTH, WIDTH)
    step = shortlisted(layer, states[:1000], tmp_path, monkeypatch)
    unseen, asked = states[1000:].numpy(), np.tile([0, vocabulary - 1, 7], (200, 1))
    tokens, logits = step.run(["shortlist", "logits"], {"states": unseen, "asked": asked})

    exact = layer(states[1000:]).numpy()
    assert (tokens == exact.argmax(1)[:, None]).any(1).all()
    errors = logits - np.take_along_axis(exact, np.hstack([tokens, asked]), 1)
    assert errors.std(1).max() < 0.03 * exact.std()  # each row may be shifted
    alone = step.run(["logits"], {"states": unseen[5:6], "asked": asked[:1, :1]})[0]
    assert np.array_equal(alone[0], logits[5, :-2])


@pytest.mark.parametrize("states", [1000, 3])
def test_a_layer_that_no_low_rank_is_known_to_follow_is_left_whole(states, tmp_path, monkeypatch):
    torch.manual_seed(0)
    step = shortlisted(nn.Linear(WIDTH, 4000), torch.randn(states, WIDTH), tmp_path, monkeypatch)
    assert [output.name for output in step.get_outputs()] == ["logits"]


def test_t5_small_has_a_shortlist_and_caches_of_bytes(t5_bundle):
    step = Bundle(t5_bundle).sessions("int8")["step"]
    types = {output.name: output.type for output in step.get_outputs()}
    assert (types["shortlist"], types["target.0.next"]) == ("tensor(int64)", "tensor(int8)")
