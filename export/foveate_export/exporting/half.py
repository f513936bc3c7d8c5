"""Mixed precision for CUDA: products and attention in fp16, and all that may overflow in fp32."""

import math

import numpy as np
import onnx_ir as ir

from foveate_export.exporting.rewriting import (
    ATTENTION,
    NORMS,
    Edit,
    linear_weights,
    made_by,
    source,
    typed,
)
from foveate_export.exporting.substitutes import substitute

FULL, HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16
LARGEST = float(np.finfo(np.float16).max)
# These compute nothing that could overflow, and so keep the type that they are given.
MOVES = {"Concat", "Gather", "GatherND", "Reshape", "Slice", "Split", "Transpose"}
MOVES |= {"Max", "Relu", "Squeeze", "Unsqueeze"}


def halve(model: ir.Model, kept: frozenset[str] = frozenset()) -> None:
    """Rewrite in place. Of the inputs and outputs, only those named in `kept` become fp16."""
    substitute(graph := model.graph)
    halved = {node for node in graph if _suits_half(node)}  # before casts come between the nodes
    converted: dict[ir.Value, ir.Value] = {}  # each value in the other type
    for value in graph.inputs:
        if value.name in kept:
            typed(value, HALF)
    for node in list(graph):
        floats = {
            i: each for i, each in enumerate(node.inputs) if each and each.dtype in (FULL, HALF)
        }
        follows = node.op_type in MOVES and {each.dtype for each in floats.values()} == {HALF}
        dtype, edit = HALF if node in halved or follows else FULL, Edit(graph, node.name)
        for index, value in floats.items():
            if value.dtype != dtype:
                if value not in converted:
                    converted[value] = _convert(edit, value, dtype)
                node.replace_input_with(index, converted[value])
        edit.insert_before(node)
        for output in node.outputs:
            if output.dtype == FULL:
                typed(output, dtype)
    for output in list(graph.outputs):
        dtype, edit = HALF if output.name in kept else FULL, Edit(graph, output.name)
        if output.dtype in (FULL, HALF) and output.dtype != dtype:
            edit.replace_output(output, {str(output.name): _convert(edit, output, dtype)})


def _convert(edit: Edit, value: ir.Value, dtype: ir.DataType) -> ir.Value:
    if value.const_value is None:
        # The CPU provider computes fp16 products in fp32, and would cancel its own casts against
        # these: nothing would round or overflow as on a GPU. An Identity keeps them apart.
        if dtype == FULL:
            converted = edit.apply("Cast", edit.apply("Identity", value), to=dtype)
        else:
            converted = edit.apply("Identity", edit.apply("Cast", value, to=dtype))
        return typed(converted, dtype, value.shape)
    # A barred token's bias may be beyond fp16, and is as good at its limit.
    return edit.constant(value.const_value.numpy().clip(-LARGEST, LARGEST).astype(dtype.numpy()))


def _suits_half(node: ir.Node) -> bool:
    if node.op_type in (ATTENTION, "Conv"):
        return True
    if (weights := linear_weights(node)) is None or _joins_a_sum(node.outputs[0]):
        return False
    if (norm := made_by(source(node), *NORMS)) and (gains := norm.inputs[1]) and gains.const_value:
        # A normalised row has a known length, which bounds the product.
        reach = np.linalg.norm(gains.const_value.numpy()[:, None] * weights, axis=0).max()
        return bool(reach * math.sqrt(len(weights)) < LARGEST)
    return True


def _joins_a_sum(value: ir.Value) -> bool:
    """As a block's output joins the residual stream, which nothing bounds: T5's passes 65,504."""
    for node in value.consumers():
        others = [each for each in node.inputs if each and each is not value]
        if node.op_type == "Add" and not any(map(ir.Value.is_initializer, others)):
            return True
        if node.op_type in ("Add", "Mul") and all(map(ir.Value.is_initializer, others)):
            return _joins_a_sum(node.outputs[0])  # a bias or a gain comes first
    return False
