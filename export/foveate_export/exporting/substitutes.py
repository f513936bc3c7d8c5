"""Operators that the CUDA provider lacks at this opset, spelt with ones that it has."""

from itertools import product
from typing import cast

import numpy as np
import onnx_ir as ir

from foveate_export.exporting.rewriting import Edit, source, typed


def substitute(graph: ir.Graph) -> None:
    for node in list(graph):
        if spell := {"Elu": _elu, "MaxPool": _max_pool}.get(node.op_type):
            result = spell(edit := Edit(graph, node.name), node)
            for each in edit.nodes:
                typed(each.outputs[0], ir.DataType.FLOAT)
            edit.replace(node, result)


def _elu(edit: Edit, node: ir.Node) -> ir.Value:
    below = edit.apply("Exp", edit.apply("Min", source(node), np.float32(0)))
    return edit.apply(
        "Add", edit.apply("Relu", source(node)), edit.apply("Sub", below, np.float32(1))
    )


def _max_pool(edit: Edit, node: ir.Node) -> ir.Value:
    """Of windows that do not overlap."""
    steps, shape = node.attributes.get_ints("strides", ()), node.outputs[0].shape
    assert shape
    ends = np.multiply(cast(list[int], shape[2:]), steps)
    corners = product(*map(range, steps))
    return edit.apply(
        "Max", *(edit.apply("Slice", source(node), at, ends, [2, 3], steps) for at in corners)
    )
