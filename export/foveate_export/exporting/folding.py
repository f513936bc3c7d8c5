"""A generator with its normalisations folded into plain convolutions."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from foveate_export.attention.spatial import SpatialAttention
from foveate_export.models.sagan import Doubling, Generator, Grow, Residual, as_levels


class FoldedGrow(nn.Module):
    """Computes each square of new pixels as the channels of one, then spreads them out.

    That is an ordinary convolution, for which ONNX Runtime has far quicker kernels.
    """

    def __init__(self, layer: Grow) -> None:
        super().__init__()
        enlarge, norm = layer.enlarge, layer.norm.norm
        self.channels = norm.num_features
        if isinstance(enlarge, Doubling):
            self.side, self.margin = 2, 1
            taps = enlarge.transposed_kernel().reshape(-1, self.channels, 2, 2, 2, 2).flip(2, 4)
            kernel = taps.permute(3, 5, 1, 0, 2, 4).flatten(0, 2)
        else:
            self.side, self.margin = enlarge.shape[0], 0
            kernel = enlarge.weight[..., None, None]
        self.convolution = _convolution(kernel, norm, padding=self.margin)
        # The convolution's bias joins each class's, which saves a pass over the features.
        gains, biases = layer.norm.gain_table.flatten(1), layer.norm.bias_table.flatten(1)
        shift = self.convolution.get_parameter("bias")[: self.channels]
        self.class_table = torch.stack([gains, biases + gains * shift], 1)
        self.convolution.bias = None

    def forward(self, features: Tensor, gain_and_bias: Tensor) -> Tensor:
        squares = self.convolution(features).permute(0, 2, 3, 1)
        # A line of squares at once: broadcasting is slow over a short axis.
        gain, bias = gain_and_bias.repeat(1, 1, squares.shape[2] * self.side**2).chunk(2, 1)
        squares = torch.relu(squares.flatten(2) * gain + bias).reshape(squares.shape)
        kept = slice(self.margin, squares.shape[1] * self.side - self.margin)
        return _spread(squares, self.side)[:, kept, kept].permute(0, 3, 1, 2)


class FoldedGenerator(nn.Module):
    @torch.no_grad()
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(_fold, generator.layers))
        # 2 x 2 pixels at once: ONNX Runtime pads three outputs to sixteen, as it does twelve.
        shifts = [(x, 1 - x, y, 1 - y) for y in (0, 1) for x in (0, 1)]
        kernel = torch.cat([functional.pad(generator.output.weight, each) for each in shifts])
        self.output = _convolution(kernel, bias=generator.output.get_parameter("bias").repeat(4))
        self.output.stride = (2, 2)
        tables = [layer.class_table for layer in self.layers if isinstance(layer, FoldedGrow)]
        self.widths = [table.shape[2] for table in tables]
        self.class_table = nn.Parameter(torch.cat(tables, 2))  # [classes, 2, all channels]

    def forward(self, latents: Tensor, classes: Tensor, blends: Tensor) -> Tensor:
        """Each row's class lies `blends` of the way between two `classes` [batch, 2]."""
        first, second = (self.class_table.index_select(0, each) for each in classes.unbind(1))
        styles = iter(torch.split(first + blends[:, None, None] * (second - first), self.widths, 2))
        features = latents[:, :, None, None]
        for layer in self.layers:
            grows = isinstance(layer, FoldedGrow)
            features = layer(features, next(styles)) if grows else layer(features)
        return _spread(as_levels(torch.tanh(self.output(features))), 2)


def _spread(squares: Tensor, side: int) -> Tensor:
    """[batch, n, n, side * side * channels] -> [batch, n * side, n * side, channels]"""
    count, channels = squares.shape[1], squares.shape[3] // side**2
    rows = squares.reshape(-1, count, side, side * channels).transpose(1, 2)
    return rows.reshape(-1, count * side, count * side, channels)


def _fold(layer: Any) -> nn.Module:
    if isinstance(layer, Grow):
        return FoldedGrow(layer)
    if isinstance(layer, Residual):
        convolution, norm, activation = cast(list[Any], layer)
        return Residual(_convolution(convolution.weight, norm), activation)
    plain = SpatialAttention(layer.attention.output.in_features, layer.attention.heads)
    for name, parameter in plain.named_parameters():
        owner, _, attribute = name.rpartition(".")
        parameter.copy_(getattr(layer.get_submodule(owner), attribute))  # reading it normalises it
    return plain


def _convolution(
    kernel: Tensor, norm: nn.BatchNorm2d | None = None, bias: Tensor | None = None, padding: int = 1
) -> nn.Conv2d:
    if norm:
        copies = len(kernel) // norm.num_features
        mean, variance = (norm.get_buffer(f"running_{n}").repeat(copies) for n in ("mean", "var"))
        kernel, bias = fuse_conv_bn_weights(
            kernel, bias, mean, variance, norm.eps, norm.weight, norm.bias
        )
    outputs, inputs, side, _ = kernel.shape
    convolution = nn.Conv2d(inputs, outputs, side, padding=padding)
    convolution.load_state_dict({"weight": kernel, "bias": bias})
    return convolution
