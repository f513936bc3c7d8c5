"""int8 matrix products, with a scale for each activation row and each weight column.

A row's result then depends on that row alone. One scale for the whole batch, as in ONNX Runtime's
`quantize_dynamic`, would let one caller's text change another's translation.
"""

import math
from itertools import chain, starmap
from typing import Any, cast

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import RemoveUnusedNodesPass
from onnx_ir.tape import Tape

# x86 without VNNI adds the products of two neighbouring weights in 16 bits, and saturates.
# Activations reach 255, so the sum is safe while the two weights add up to at most 128.
# Rounding can add 1.
PAIR_LIMIT = 127
NARROWEST = 16  # a narrower product costs less than quantising its input

Floats = NDArray[np.float32]


def quantize_weights(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    """[inputs, outputs] -> integers that cannot saturate on any CPU, and a scale per output."""
    pair_sums = weights[:-1:2] + weights[1::2]
    peak = np.maximum(np.abs(weights).max(axis=0), np.abs(pair_sums).max(axis=0, initial=0))
    scales = (np.where(peak > 0, peak, 1) / PAIR_LIMIT).astype(np.float32)
    return np.rint(weights / scales).astype(np.int8, order="C"), scales


def standardize(weights: Floats) -> tuple[Floats, Floats]:
    """Output weights, and gains for their inputs, that give the same softmax but round far better.

    What all tokens' weights have in common only shifts the logits, so it is dropped. The inputs
    that fed it are the large ones, which would set a coarse scale for the whole row: the gains
    shrink each input to the size of its effect.
    """
    centred = weights - weights.mean(axis=1, keepdims=True)
    gains = centred.std(axis=1)
    return centred / np.where(gains > 0, gains, 1)[:, None], gains


def quantize(model: ir.Model) -> None:
    """Rewrite, in place, each convolution and each product of activations with constant weights.

    An output named `logits` may come out shifted by a constant for each row.
    """
    model.opset_imports["com.microsoft"] = 1
    for node in reversed(list(model.graph)):  # so that each input still has its traced shape
        if (weights := _constant_weights(node)) is not None:
            rewrite = Rewrite(node)
            build = rewrite.convolution if node.op_type == "Conv" else rewrite.linear
            result = build(weights)
            for initializer in rewrite.initializers:
                model.graph.register_initializer(initializer)
            ir.convenience.replace_nodes_and_values(
                model.graph, node, [node], rewrite.nodes, node.outputs, [result]
            )
    RemoveUnusedNodesPass()(model)


class Rewrite(Tape):
    """The nodes that take the place of one."""

    def __init__(self, node: ir.Node) -> None:
        super().__init__()
        given, _, *self._bias = node.inputs
        assert given
        self._node, self._given = node, given
        self._signed = not _never_negative(given)  # otherwise all 256 levels go to one side
        self._zero = np.uint8(128 if self._signed else 0)
        self._last_axis = self._constant("axis", [-1])

    def linear(self, weights: Floats) -> ir.Value:
        rows = given = self._given
        is_matrix = given.shape is not None and len(given.shape) == 2
        if not is_matrix:
            rows = self.op("Flatten", [rows], {"axis": -1})
        if self._node.outputs[0].name == "logits":
            weights, gains = standardize(weights)
            rows = self.op("Mul", [rows, self._constant("gains", gains)])
        levels, steps = self._levels(rows)
        result = self.op("Mul", [self._product(levels, weights), steps])
        if not is_matrix:
            outputs = self._constant("outputs", weights.shape[1:])
            shape = [self.op("Shape", [given], {"end": -1}), outputs]
            result = self.op("Reshape", [result, self.op("Concat", shape, {"axis": 0})])
        return self._with_bias(result)

    def convolution(self, weights: Floats) -> ir.Value:
        """A whole image is a row. Its patches are copied out once it is a quarter of the size."""
        assert self._given.shape
        channels, height, width = cast(list[int], self._given.shape[1:])
        side, pads = (
            math.isqrt(len(weights) // channels),
            self._node.attributes.get_ints("pads", [0] * 4),
        )
        # Places outside the image read one more pixel, of zeros.
        places = np.arange(height * width).reshape(height, width)
        padded = np.pad(places, np.reshape(pads, (2, 2)).T, constant_values=places.size)
        patches = np.lib.stride_tricks.sliding_window_view(padded, (side, side))

        pixels = self.op("Transpose", [self._given], {"perm": [0, 2, 3, 1]})
        levels, steps = self._levels(self._reshape("rows", pixels, 0, -1))
        filler = self._constant("pads", [0, 0, 0, channels]), self._constant("filler", self._zero)
        levels = self._reshape("pixels", self.op("Pad", [levels, *filler]), 0, -1, channels)
        levels = self.op(
            "Gather", [levels, self._constant("places", patches.flatten())], {"axis": 1}
        )
        product = self._product(self._reshape("patches", levels, -1, len(weights)), weights)
        shape = (*patches.shape[:2], weights.shape[1])
        result = self.op("Mul", [self._reshape("products", product, -1, math.prod(shape)), steps])
        result = self._with_bias(self._reshape("image", result, -1, *shape))
        return self.op("Transpose", [result], {"perm": [0, 3, 1, 2]})

    def _levels(self, rows: ir.Value) -> tuple[ir.Value, ir.Value]:
        """A matrix as bytes, and what a level is worth in each row: [rows, 1]."""
        peaks = self.op("ReduceMax", [rows, self._last_axis], {"keepdims": 0})
        if self._signed:  # two reads are quicker than writing out the magnitudes
            troughs = self.op("ReduceMin", [rows, self._last_axis], {"keepdims": 0})
            peaks = self.op("Max", [peaks, self.op("Neg", [troughs])])
        step = self._constant("step", np.float32(1 / 127 if self._signed else 1 / 255))
        steps, zero = self.op("Mul", [peaks, step]), ir.tensor(np.array([self._zero]))
        zeros = self.op("ConstantOfShape", [self.op("Shape", [steps])], {"value": zero})
        # A row of zeros divides to NaN, which quantises to some integer, which its step zeroes.
        levels = self.op("QuantizeLinear", [rows, steps, zeros], {"axis": 0})
        return levels, self.op("Unsqueeze", [steps, self._last_axis])

    def _product(self, levels: ir.Value, weights: Floats) -> ir.Value:
        integers, scales = quantize_weights(weights)
        operands = {"weights": integers, "one": np.float32(1), "scales": scales, "zero": self._zero}
        inputs = [levels, *starmap(self._constant, operands.items())]
        return self.op("MatMulIntegerToFloat", inputs, domain="com.microsoft")

    def _with_bias(self, result: ir.Value) -> ir.Value:
        return self.op("Add", [result, *self._bias]) if any(self._bias) else result

    def _reshape(self, name: str, value: ir.Value, *shape: int) -> ir.Value:
        return self.op("Reshape", [value, self._constant(name, shape)])

    def _constant(self, name: str, value: Any) -> ir.Value:
        return self.initializer(ir.tensor(np.asarray(value)), f"{self._node.name}.{name}")


def _constant_weights(node: ir.Node) -> Floats | None:
    """[inputs, outputs], if the node is what `nn.Linear` or a plain `nn.Conv2d` exports as."""
    if node.op_type not in ("Conv", "Gemm", "MatMul"):
        return None
    weights = node.inputs[1]
    if weights is None or weights.const_value is None:
        return None
    matrix = weights.const_value.numpy()
    if node.op_type == "Conv":
        spacings = (node.attributes.get_ints(name, ()) for name in ("strides", "dilations"))
        if {*chain(*spacings), node.attributes.get_int("group", 1)} != {1}:
            return None
        if matrix.shape[1] < NARROWEST or matrix.shape[2] != matrix.shape[3]:
            return None
        matrix = matrix.transpose(2, 3, 1, 0).reshape(-1, len(matrix))
    matrix = matrix.T if node.attributes.get_int("transB", 0) else matrix
    return matrix if matrix.ndim == 2 and matrix.shape[1] >= NARROWEST else None


def _never_negative(value: ir.Value | None) -> bool:
    if value is None or (node := value.producer()) is None:
        return False
    if node.op_type in ("Reshape", "Slice", "Transpose"):
        return _never_negative(node.inputs[0])
    return node.op_type == "Relu" or (
        node.op_type == "Add" and all(map(_never_negative, node.inputs))
    )
