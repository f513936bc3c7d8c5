import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers.models.t5.modeling_t5 import T5Attention

from foveate_export.attention.dot_product import DotProductAttention, mask, real_keys
from foveate_export.attention.positions import RelativePositions, SinusoidalPositions
from foveate_export.models.stack_config import StackConfig
from foveate_export.models.transformer import Transformer, TransformerConfig


@given(st.integers(1, 3), st.integers(1, 5), st.lists(st.integers(1, 6), min_size=1, max_size=3))
def test_dot_product_attention_follows_its_formula(heads, queries, lengths):
    torch.manual_seed(0)
    query = torch.randn(len(lengths), queries, heads * 4)
    key, value = torch.randn(2, len(lengths), 6, heads * 4)
    bias = mask(torch.zeros(()), real_keys(torch.tensor(lengths), 6))

    context = DotProductAttention(heads, 0.5, bias)(query, key, value)

    for row, length in enumerate(lengths):
        for head in (slice(4 * h, 4 * h + 4) for h in range(heads)):
            weights = (0.5 * query[row, :, head] @ key[row, :length, head].T).softmax(-1)
            torch.testing.assert_close(context[row, :, head], weights @ value[row, :length, head])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_fully_masked_row_is_not_nan(dtype):
    bias = mask(torch.zeros((), dtype=dtype), real_keys(torch.tensor([0]), 3))
    states = torch.randn(1, 3, 8, dtype=dtype)
    assert DotProductAttention(2, 1.0, bias)(states, states, states).isfinite().all()


def test_sinusoids_have_base_10000():
    table = SinusoidalPositions(50, 8)(torch.zeros(50, 8), torch.arange(50))
    assert table[37, 1] == pytest.approx(math.sin(37 / 10000 ** (2 / 8)))
    assert table[37, 5] == pytest.approx(math.cos(37 / 10000 ** (2 / 8)))


@pytest.mark.parametrize("causal", [False, True])
def test_relative_buckets_are_those_of_t5(causal):
    scheme = RelativePositions(heads=1, buckets=32, max_distance=128, causal=causal)
    scheme.table.data = torch.arange(32.0)[:, None]
    positions = torch.arange(300)
    expected = T5Attention._relative_position_bucket(positions - positions[:, None], not causal)
    assert torch.equal(scheme.bias(positions[None], positions)[0, 0], expected.float())


def test_the_width_must_divide_into_heads():
    with pytest.raises(ValueError, match="30 is not divisible by 4 heads"):
        StackConfig(width=30, heads=4)


@pytest.mark.parametrize("positions", ["sinusoidal", "learned", "relative"])
def test_a_prediction_sees_neither_padding_nor_the_future(positions):
    torch.manual_seed(0)
    stack = StackConfig(width=16, heads=2, layers=2, feed_forward_width=16, positions=positions)
    model = Transformer(
        TransformerConfig(encoder=stack, decoder=stack, source_vocabulary=20)
    ).eval()
    source, target = torch.randint(20, (2, 1, 7))
    whole = model(source, torch.tensor([4]), target)
    torch.testing.assert_close(whole[:, :3], model(source[:, :4], torch.tensor([4]), target[:, :3]))
