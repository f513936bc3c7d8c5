"""A classifier as the one graph that the classifying engine runs."""

from functools import partial

import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.export import Dim

from foveate_export.exporting.fused_attention import FusedReader, require_servable
from foveate_export.exporting.packing import Packing
from foveate_export.exporting.tracing import sequence_inputs, trace
from foveate_export.models.classification_model import Network
from foveate_export.models.pooled_encoder import Layout
from foveate_export.models.text_rnn import TextRnn
from foveate_export.models.text_transformer import TextTransformer
from foveate_runtime.classifying.graph import Reading


def runs_alone(network: Network) -> bool:
    """Whether padding would change a text's result, if only by rounding."""
    if isinstance(network, TextTransformer):
        return network.config.stack.attention != "dense"
    return isinstance(network, TextRnn)


def trace_classifier(network: Network) -> ir.Model:
    outputs = Reading._fields
    if isinstance(network, TextRnn):
        return trace(network, partial(_recurrent, network), sequence_inputs(), outputs)
    if isinstance(network, TextTransformer):
        if runs_alone(network):
            return trace(network, network.forward, sequence_inputs(), outputs)
        require_servable(network.config.stack.head_width)
        return trace(network, partial(_packed, network), sequence_inputs(), outputs)
    size = network.config.image_size
    pixels = torch.zeros(3, size, size, 3, dtype=torch.uint8)
    return trace(network, network.forward, {"pixels": (pixels, {0: Dim("rows")})}, outputs)


def _packed(network: TextTransformer, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    packing = Packing(lengths, tokens.shape[1])
    attend = packing.self_attention(network.encoder.stack)
    layout = Layout(packing.positions, attend, FusedReader(lengths), packing.pad)
    return network.classify(packing.pack(tokens), layout)


def _recurrent(network: TextRnn, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    states = onnx_lstm(network.onward, network.backward, network.embed(tokens), lengths)
    return network.classify(states, lengths)


def onnx_lstm(onward: nn.LSTM, backward: nn.LSTM, inputs: Tensor, lengths: Tensor) -> Tensor:
    """Both directions as ONNX's operator; PyTorch's own export fixes the length."""

    def both_ways(name: str) -> Tensor:
        stacked = torch.stack([getattr(each, f"{name}_l0") for each in (onward, backward)])
        admit, forget, cell, emit = stacked.chunk(4, dim=1)
        return torch.cat([admit, emit, forget, cell], dim=1)  # ONNX's order of gates

    batch, length, _ = inputs.shape
    biases = torch.cat([both_ways("bias_ih"), both_ways("bias_hh")], dim=1)
    weights = both_ways("weight_ih"), both_ways("weight_hh"), biases
    states = torch.onnx.ops.symbolic(
        "LSTM",
        [inputs.transpose(0, 1), *weights, lengths.int()],
        {"hidden_size": onward.hidden_size, "direction": "bidirectional"},
        dtype=inputs.dtype,
        shape=(length, 2, batch, onward.hidden_size),
    )
    return states.permute(2, 0, 1, 3).flatten(2)
