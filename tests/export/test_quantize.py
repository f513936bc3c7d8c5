import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch import nn
from torch.export import Dim

from foveate_export.exporting.quantize import quantize, quantize_weights, standardize
from tests.helpers import as_onnx

matrices = arrays(
    np.float32,
    st.tuples(st.integers(1, 9), st.integers(1, 4)),
    elements=st.integers(-4000, 4000).map(lambda n: n / 16),
)


def quantized(module, width, folder):
    def rewrite(graph):
        quantize(graph)
        assert not {"Gemm", "MatMul"} & {node.op_type for node in graph.graph}

    examples = {"rows": (torch.zeros(3, width), {0: Dim("rows")})}
    return as_onnx(module, module, examples, folder, rewrite)


@given(matrices)
def test_weights_round_closely_and_no_pair_can_saturate(weights):
    integers, scales = quantize_weights(weights)
    assert np.all(np.abs(integers * scales - weights) <= 0.5001 * scales)
    pair_sums = integers[:-1:2].astype(int) + integers[1::2]
    assert np.all(255 * np.abs(pair_sums) < 2**15)


@given(matrices)
def test_standardizing_only_shifts_the_logits(weights):
    row = np.linspace(-1, 2, len(weights))
    standard, gains = standardize(weights)
    assert np.ptp((row * gains) @ standard - row @ weights) < 0.01


@pytest.mark.parametrize("rows", [1, 7])
def test_the_worst_case_for_saturation_is_right_on_this_cpu(tmp_path, rows):
    layer = nn.Linear(64, 32, bias=False)
    layer.weight.data = torch.tensor([1.0, 1.0, -1.0, -1.0, 1.0, 1.0, 1.0, 1.0]).repeat(32, 8)
    result = quantized(layer, 64, tmp_path)(torch.ones(rows, 64))
    torch.testing.assert_close(result, torch.full((rows, 32), 32.0), rtol=0.01, atol=0)


def test_each_row_is_rounded_on_its_own_scale(tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(64, 48, bias=False), nn.ReLU(), nn.Linear(48, 16))
    run = quantized(network, 64, tmp_path)
    rows = torch.randn(4, 64) * torch.tensor([[1.0], [1e4], [1e-3], [0.0]])
    together = run(rows)
    for row, result in zip(rows, together, strict=True):
        assert torch.equal(run(row[None])[0], result)
        assert (result - network(row)).norm() < 0.03 * result.norm()


@pytest.mark.parametrize(("side", "padding"), [(3, 1), (2, 1), (1, 0)])
@pytest.mark.parametrize("activation", [nn.ReLU(), nn.Identity()], ids=["unsigned", "signed"])
def test_a_convolution_follows_pytorch_for_each_image_alone(tmp_path, side, padding, activation):
    torch.manual_seed(0)
    layer = nn.Sequential(activation, nn.Conv2d(16, 24, side, padding=padding))
    images = torch.randn(4, 16, 5, 7) * torch.tensor([1, 1000, 0.01, 0])[:, None, None, None]
    run = as_onnx(layer, layer.forward, {"x": (images, {0: Dim("rows")})}, tmp_path, quantize)
    assert b"MatMulIntegerToFloat" in (tmp_path / "onnx/graph.onnx").read_bytes()
    together, expected = run(images), layer(images).detach()
    for image, actual, wanted in zip(images, together, expected, strict=True):
        assert (actual - wanted).norm() <= 0.02 * wanted.norm()
        assert torch.equal(run(image[None])[0], actual)
