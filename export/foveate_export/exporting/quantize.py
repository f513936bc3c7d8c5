"""int8 matrix products, with a scale for each activation row and each weight column.

A row's result then depends on that row alone. One scale for the whole batch, as in ONNX Runtime's
`quantize_dynamic`, would let one caller's text change another's translation.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, cast

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from foveate_export.exporting.rewriting import (
    NARROWEST,
    NORMS,
    Edit,
    linear_weights,
    made_by,
    source,
)
from foveate_runtime.decoding.prediction import Floats

SIGNED_ZERO = np.uint8(128)
WHOLE_ROW = 2**30  # as a block size


class Levels(NamedTuple):
    """Rows as bytes."""

    bytes: ir.Value
    steps: ir.Value  # [..., 1]: what a level is worth
    zero: np.uint8


def byte_steps(peaks: Floats) -> Floats:
    """What a level of a signed byte is worth, if the largest is to reach these magnitudes."""
    return (np.where(peaks > 0, peaks, 1) / 127).astype(np.float32)


def quantize_weights(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    """[inputs, outputs] -> integers that cannot saturate on any CPU, and a scale per output."""
    # x86 without VNNI adds the products of two neighbouring weights in 16 bits. Activations reach
    # 255, so that is safe while the two weights add up to at most 128, of which rounding adds 1.
    pair_sums = weights[:-1:2] + weights[1::2]
    peak = np.maximum(np.abs(weights).max(axis=0), np.abs(pair_sums).max(axis=0, initial=0))
    scales = byte_steps(peak)
    return np.rint(weights / scales).astype(np.int8, order="C"), scales


def balance(weights: Floats) -> tuple[Floats, Floats]:
    """Weights, and gains for their inputs, that give the same product but round better.

    A large input that has little effect would set a coarse scale for its whole row. The gains
    shrink each input to the size of its effect.
    """
    gains: Floats = np.sqrt(np.square(weights).mean(axis=1))
    return weights / np.where(gains > 0, gains, 1).astype(np.float32)[:, None], gains


def standardize(weights: Floats) -> tuple[Floats, Floats]:
    """As `balance`, without what all tokens' weights share, which only shifts the logits."""
    return balance(weights - weights.mean(axis=1, keepdims=True))


def quantize(model: ir.Model) -> None:
    """Rewrite, in place, each convolution and each product of activations with constant weights.

    An output named `logits` may come out shifted by a constant for each row.
    """
    model.opset_imports["com.microsoft"] = 1
    zeros: dict[object, ir.Value] = {}
    for node in list(model.graph):
        edit = Quantizing(model.graph, node.name, zeros)
        bias = next(iter(node.inputs[2:]), None)
        if (weights := linear_weights(node)) is not None:
            result = edit.linear(source(node), weights, node.outputs[0].name == "logits")
            edit.replace(node, edit.apply("Add", result, bias) if bias else result)
        elif (weights := _convolution_weights(node)) is not None:
            pads = node.attributes.get_ints("pads", [0] * 4)
            result = edit.convolution(source(node), weights, bias, pads)
            # ONNX Runtime merges the transposes of a residual sum only if nothing comes between.
            readers = node.outputs[0].consumers()
            if [each.op_type for each in readers] == ["Relu"]:
                result, node = edit.apply("Relu", result), readers[0]
            edit.replace(node, edit.apply("Transpose", result, perm=[0, 3, 1, 2]))


class Quantizing(Edit):
    def __init__(self, graph: ir.Graph, name: str | None, zeros: dict[object, ir.Value]) -> None:
        """`zeros` lets all products over the same rows share their zero points."""
        super().__init__(graph, name)
        self._zeros = zeros

    def linear(self, rows: ir.Value, weights: Floats, is_softmaxed: bool) -> ir.Value:
        shape, factor, signed = rows.shape, None, not _never_negative(rows)
        if is_softmaxed:
            weights, gains = standardize(weights)
            rows = self.apply("Mul", rows, gains)
        elif (norm := made_by(rows, *NORMS)) and len(rows.consumers()) == 1:
            weights, gains = balance(weights)
            for index, each in enumerate(norm.inputs):  # its gain and its bias take them, for free
                if each and each.const_value:
                    norm.replace_input_with(index, self.constant(each.const_value.numpy() * gains))
        elif relu := made_by(rows, "Relu"):
            rows = source(relu)  # rounding to unsigned bytes rectifies
            scaling = made_by(rows, "Mul")
            if scaling and made_by(source(scaling), "MatMulIntegerToFloat"):
                rows, factor = source(scaling), scaling.inputs[1]  # and a row's scale can wait
        levels = self.levels(rows, shape[:-1] if shape else None, signed)
        steps = self.apply("Mul", levels.steps, factor) if factor else levels.steps
        return self.apply("Mul", self.product(levels, weights), steps)

    def convolution(
        self, image: ir.Value, weights: Floats, bias: ir.Value | None, pads: Sequence[int]
    ) -> ir.Value:
        """A whole image is a row. Its patches are copied out once it is a quarter of the size."""
        assert image.shape
        channels, height, width = cast(list[int], image.shape[1:])
        side = math.isqrt(len(weights) // channels)
        # Places outside the image read one more pixel, of zeros.
        places = np.arange(height * width).reshape(height, width)
        padded = np.pad(places, np.reshape(pads, (2, 2)).T, constant_values=places.size)
        patches = np.lib.stride_tricks.sliding_window_view(padded, (side, side))

        rows = self.apply("Reshape", self.apply("Transpose", image, perm=[0, 2, 3, 1]), [0, -1])
        levels = self.levels(rows, image.shape[:1], not _never_negative(image))
        pixels = self.apply("Pad", levels.bytes, [0, 0, 0, channels], levels.zero)
        pixels = self.apply("Reshape", pixels, [0, -1, channels])
        pixels = self.apply("Gather", pixels, patches.flatten(), axis=1)
        pixels = self.apply("Reshape", pixels, [-1, len(weights)])
        product = self.product(levels._replace(bytes=pixels), weights)
        shape = (*patches.shape[:2], weights.shape[1])
        result = self.apply(
            "Mul", self.apply("Reshape", product, [-1, math.prod(shape)]), levels.steps
        )
        if bias:  # a line of pixels at once: broadcasting is slow over a short axis
            lines = self.apply("Reshape", result, [-1, math.prod(shape[1:])])
            result = self.apply("Add", lines, self.apply("Tile", bias, [shape[1]]))
        return self.apply("Reshape", result, [-1, *shape])

    def levels(self, rows: ir.Value, axes: Sequence[object] | None, signed: bool = True) -> Levels:
        """`axes` are all but the last, if known. Unless `signed`, all levels go to one side."""
        peaks = self.apply("ReduceMax", self.apply("Abs", rows) if signed else rows, [-1])
        peaks = peaks if signed else self.apply("Relu", peaks)
        steps = self.apply("Mul", peaks, np.float32(1 / 127 if signed else 1 / 255))
        zero = SIGNED_ZERO if signed else np.uint8(0)
        key = (str(axes), signed) if axes and "None" not in str(axes) else steps
        if key not in self._zeros:
            shape, value = self.apply("Shape", steps), ir.tensor(np.array([zero]))
            self._zeros[key] = self.apply("ConstantOfShape", shape, value=value)
        # A row of zeros divides to NaN, which quantises to some integer, which its step zeroes.
        inputs = rows, steps, self._zeros[key]
        return Levels(
            self.apply("QuantizeLinear", *inputs, axis=-1, block_size=WHOLE_ROW), steps, zero
        )

    def product(self, levels: Levels, weights: Floats) -> ir.Value:
        """Still to be multiplied by the levels' steps."""
        integers, scales = quantize_weights(weights)
        operands = levels.bytes, integers, np.float32(1), scales, levels.zero
        return self.apply("com.microsoft::MatMulIntegerToFloat", *operands)


def _convolution_weights(node: ir.Node) -> Floats | None:
    """As `linear_weights`, for a plain `nn.Conv2d`."""
    weights = node.inputs[1] if node.op_type == "Conv" else None
    if weights is None or weights.const_value is None:
        return None
    kernel = weights.const_value.numpy()
    spacings = (node.attributes.get_ints(name, ()) for name in ("strides", "dilations"))
    if {*chain(*spacings), node.attributes.get_int("group", 1)} != {1}:
        return None
    if min(kernel.shape[:2]) < NARROWEST or kernel.shape[2] != kernel.shape[3]:
        return None
    return kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel))


def _never_negative(value: ir.Value | None) -> bool:
    if value is None or (node := value.producer()) is None:
        return False
    if node.op_type in ("Reshape", "Slice", "Transpose"):
        return _never_negative(node.inputs[0])
    return node.op_type == "Relu" or (
        node.op_type == "Add" and all(map(_never_negative, node.inputs))
    )
