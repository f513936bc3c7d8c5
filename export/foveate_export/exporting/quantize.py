"""int8 matrix products, with a scale for each activation row and each weight column.

A row's result then depends on that row alone. One scale for the whole batch, as in ONNX Runtime's
`quantize_dynamic`, would let one caller's text change another's translation.
"""

from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import RemoveUnusedNodesPass
from onnx_ir.tape import Tape

# x86 without VNNI adds the products of two neighbouring weights in 16 bits, and saturates.
# Activations reach 255, so the sum is safe while the two weights add up to at most 128.
# Rounding can add 1.
PAIR_LIMIT = 127
FEWEST_OUTPUTS = 16  # a narrower product costs less than quantising its input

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
    """Rewrite, in place, each product of a matrix of activations with constant weights.

    An output named `logits` may come out shifted by a constant for each row.
    """
    model.opset_imports["com.microsoft"] = 1
    for node in reversed(list(model.graph)):  # so that each input still has its traced shape
        if (weights := _constant_weights(node)) is not None:
            tape = Tape()
            result = _int8_product(tape, node, weights)
            for initializer in tape.initializers:
                model.graph.register_initializer(initializer)
            ir.convenience.replace_nodes_and_values(
                model.graph, node, [node], tape.nodes, node.outputs, [result]
            )
    RemoveUnusedNodesPass()(model)


def _constant_weights(node: ir.Node) -> Floats | None:
    """[inputs, outputs], if the node is what `nn.Linear` exports as."""
    if node.op_type not in ("Gemm", "MatMul"):
        return None
    weights = node.inputs[1]
    if weights is None or weights.const_value is None:
        return None
    matrix = weights.const_value.numpy()
    matrix = matrix.T if node.attributes.get_int("transB", 0) else matrix
    return matrix if matrix.ndim == 2 and matrix.shape[1] >= FEWEST_OUTPUTS else None


def _int8_product(tape: Tape, node: ir.Node, weights: Floats) -> ir.Value:
    def constant(name: str, value: Any) -> ir.Value:
        return tape.initializer(ir.tensor(np.asarray(value)), f"{node.name}.{name}")

    given, _, *bias = node.inputs
    assert given
    rows, last_axis = given, constant("axis", [-1])
    is_matrix = given.shape is not None and len(given.shape) == 2
    if not is_matrix:
        rows = tape.op("Flatten", [rows], {"axis": -1})
    if node.outputs[0].name == "logits":
        weights, gains = standardize(weights)
        rows = tape.op("Mul", [rows, constant("gains", gains)])
    producer = given.producer()
    # After a ReLU nothing is negative, so all 256 levels go to one side.
    signed = producer is None or producer.op_type != "Relu"
    zero = np.array([128 if signed else 0], np.uint8)

    peaks = tape.op("ReduceMax", [rows, last_axis], {"keepdims": 0})
    if signed:  # two reads are quicker than writing out the magnitudes
        troughs = tape.op("ReduceMin", [rows, last_axis], {"keepdims": 0})
        peaks = tape.op("Max", [peaks, tape.op("Neg", [troughs])])
    steps = tape.op("Mul", [peaks, constant("step", np.float32(1 / 127 if signed else 1 / 255))])
    zeros = tape.op("ConstantOfShape", [tape.op("Shape", [steps])], {"value": ir.tensor(zero)})
    # A row of zeros divides to NaN, which quantises to some integer, which its step zeroes again.
    levels = tape.op("QuantizeLinear", [rows, steps, zeros], {"axis": 0})

    integers, scales = quantize_weights(weights)
    operands = {"weights": integers, "one": np.float32(1), "scales": scales, "zero": zero[0]}
    product = tape.op(
        "MatMulIntegerToFloat",
        [levels, *(constant(name, value) for name, value in operands.items())],
        domain="com.microsoft",
    )
    result = tape.op("Mul", [product, tape.op("Unsqueeze", [steps, last_axis])])
    if not is_matrix:
        shape = [tape.op("Shape", [given], {"end": -1}), constant("outputs", [len(scales)])]
        result = tape.op("Reshape", [result, tape.op("Concat", shape, {"axis": 0})])
    return tape.op("Add", [result, *bias]) if any(bias) else result
