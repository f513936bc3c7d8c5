"""Each mechanism against a naive dense statement of its formula, in PyTorch and in ONNX."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.export import Dim
from torch.nn import functional

from foveate_export.attention.additive import AdditiveAttention
from foveate_export.attention.dot_product import real_keys
from foveate_export.attention.multi_head import attention_weights
from foveate_export.attention.spatial import SpatialAttention
from foveate_export.models.layers import Stack
from foveate_export.models.stack_config import StackConfig
from tests.helpers import as_onnx

PATTERNS = ["dense", "window", "strided", "global_local", "linear"]
HEADS, SIZE = 2, 8


def stack(attention, **settings):
    torch.manual_seed(0)
    if attention != "linear":
        settings["positions"] = "relative"
    config = StackConfig(width=HEADS * SIZE, heads=HEADS, layers=1, attention=attention, **settings)
    built = Stack(config, decoder=False).eval()
    for table in built.positions.parameters():
        table.data.normal_()
    return built


def naive_weights(built, query, key):
    """[heads, length, length] for one unpadded sentence."""
    config = built.config
    query, key = (each.view(-1, HEADS, SIZE).transpose(0, 1) for each in (query, key))
    if config.attention == "linear":
        products = (functional.elu(query) + 1) @ (functional.elu(key) + 1).mT
        return products / products.sum(-1, keepdim=True)
    j = torch.arange(key.shape[1])
    i = j[:, None]
    near = (i - j).abs() <= config.window
    visible = {
        "dense": torch.tensor(True),
        "window": near,
        "strided": (i - j) % config.stride == 0,
        "global_local": near | (i < config.global_tokens) | (j < config.global_tokens),
    }[config.attention]
    scores = query @ key.mT * (SIZE**-0.5 if config.scaled_attention else 1)
    scores = scores + built.positions.bias(j[None], j)[0]
    return scores.masked_fill(~visible, -torch.inf).softmax(-1)


@pytest.mark.parametrize("attention", PATTERNS)
@settings(max_examples=40)
@given(
    lengths=st.lists(st.integers(1, 23), min_size=1, max_size=3),
    reach=st.integers(1, 9),
    global_tokens=st.integers(1, 4),
    scaled=st.booleans(),
)
def test_a_pattern_follows_its_formula(attention, lengths, reach, global_tokens, scaled):
    built = stack(
        attention, window=reach, stride=reach, global_tokens=global_tokens, scaled_attention=scaled
    )
    query, key, value = torch.randn(3, len(lengths), max(lengths), HEADS * SIZE)
    attend = built.pattern(torch.tensor(lengths), max(lengths))
    context, weights = attend(query, key, value), attention_weights(attend, query, key, HEADS)

    assert context.isfinite().all()
    for row, n in enumerate(lengths):
        expected = naive_weights(built, query[row, :n], key[row, :n])
        torch.testing.assert_close(weights[row, :, :n, :n], expected)
        mixed = torch.einsum("hij,jhd->ihd", expected, value[row, :n].view(n, HEADS, SIZE))
        torch.testing.assert_close(context[row, :n], mixed.flatten(1))


@pytest.mark.parametrize("attention", PATTERNS)
def test_a_pattern_exports_with_a_dynamic_length(attention, tmp_path):
    built = stack(attention, window=4, stride=3, global_tokens=2)

    def attend(states, lengths):
        return built.pattern(lengths, states.shape[1])(states, states.flip(-1), states.sin())

    batch = Dim("batch")
    examples = {
        "states": (torch.zeros(3, 7, HEADS * SIZE), {0: batch, 1: Dim("length")}),
        "lengths": (torch.tensor([7, 2, 4]), {0: batch}),
    }
    exported = as_onnx(built, attend, examples, tmp_path)
    for lengths in ([1], [3, 2], [4], [50, 13, 1, 24]):
        inputs = torch.randn(len(lengths), max(lengths), HEADS * SIZE), torch.tensor(lengths)
        real = real_keys(inputs[1], max(lengths))[:, 0, 0]
        torch.testing.assert_close(exported(*inputs)[real], attend(*inputs)[real])


@pytest.mark.parametrize("attention", PATTERNS[1:])
def test_a_pattern_builds_no_length_by_length_tensor(attention):
    length, largest = 1024, []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if isinstance(result, torch.Tensor):
                largest.append(result.numel())
            return result

    built, states = stack(attention, window=16, stride=8), torch.randn(1, length, HEADS * SIZE)
    with Watch():
        built.pattern(torch.tensor([length]), length)(states, states, states)
    assert max(largest) <= HEADS * length * length / 8


def test_additive_attention_follows_its_formula():
    torch.manual_seed(0)
    attention = AdditiveAttention(6)
    states, memory = torch.randn(1, 3, 6), torch.randn(1, 5, 6)
    matrix = torch.cat([attention.query.weight, attention.key.weight], dim=1)
    context = attention(states, memory, real_keys(torch.tensor([4]), 5))
    for state, result in zip(states[0], context[0], strict=True):
        scores = [
            attention.vector @ (matrix @ torch.cat([state, h]) + attention.query.bias).tanh()
            for h in memory[0, :4]
        ]
        torch.testing.assert_close(result, torch.stack(scores).softmax(0) @ memory[0, :4])


def test_spatial_attention_follows_its_formula_and_exports(tmp_path):
    torch.manual_seed(0)
    spatial, features = SpatialAttention(8, heads=2), torch.randn(2, 8, 3, 5)
    assert torch.equal(spatial(features), features)
    spatial.gate.data.fill_(0.7)

    oracle = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    oracle.in_proj_weight, oracle.in_proj_bias = spatial.attention.query_key_value.parameters()
    oracle.out_proj = spatial.attention.output
    places = features.flatten(2).mT
    context, weights = oracle(places, places, places, average_attn_weights=False)
    expected = features + 0.7 * context.mT.reshape(features.shape)
    torch.testing.assert_close(spatial(features), expected)
    torch.testing.assert_close(spatial.weights(features), weights)

    axes = {0: Dim("batch"), 2: Dim("height"), 3: Dim("width")}
    exported = as_onnx(spatial, spatial, {"features": (torch.zeros(3, 8, 4, 6), axes)}, tmp_path)
    torch.testing.assert_close(exported(features), expected)
