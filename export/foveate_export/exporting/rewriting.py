"""Editing a traced graph."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.tape import Tape

from foveate_runtime.decoding.prediction import Floats

ATTENTION = "GroupQueryAttention"
NORMS = ("LayerNormalization", "RMSNormalization")
NARROWEST = 16  # a narrower product costs less than converting its input


class Edit(Tape):
    """New nodes, recorded in order, and the constants that they read."""

    def __init__(self, graph: ir.Graph, name: str | None) -> None:
        super().__init__()
        self.graph, self._name = graph, name

    def constant(self, value: Any) -> ir.Value:
        name = f"{self._name}.{len(self.graph.initializers)}"
        tensor = ir.tensor(np.asarray(value), name=name)
        constant = ir.val(name, const_value=tensor)
        self.graph.register_initializer(constant)
        return constant

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> ir.Value:
        """An input that is not of the graph becomes a constant."""
        values = [each if isinstance(each, ir.Value) else self.constant(each) for each in inputs]
        domain, _, name = operator.rpartition("::")
        return self.op(name, values, attributes, domain=domain)

    def top(self, values: ir.Value, count: int, *, ordered: bool = False) -> Sequence[ir.Value]:
        """The largest along the last axis, and their places."""
        inputs = [values, self.constant([count])]
        return self.op_multi_out("TopK", inputs, {"sorted": int(ordered)}, num_outputs=2)

    def insert_before(self, node: ir.Node) -> None:
        self.graph.insert_before(node, self.nodes)

    def replace(self, node: ir.Node, result: ir.Value) -> None:
        ir.convenience.replace_nodes_and_values(
            self.graph, node, [node], self.nodes, node.outputs, [result]
        )

    def replace_output(self, old: ir.Value, new: Mapping[str, ir.Value]) -> None:
        """By name. The new values must have their types."""
        old.name = f"{old.name}.{len(self.graph)}"
        self.graph.extend(self.nodes)
        self.graph.outputs.remove(old)
        for name, value in new.items():
            value.name = name
            self.graph.outputs.append(value)


def typed(value: ir.Value, dtype: ir.DataType, shape: ir.Shape | None = None) -> ir.Value:
    value.type = ir.TensorType(dtype)
    if shape is not None:
        value.shape = shape
    return value


def named(values: Sequence[ir.Value], name: str) -> ir.Value:
    return next(value for value in values if value.name == name)


def source(node: ir.Node) -> ir.Value:
    """Its first input."""
    assert node.inputs[0]
    return node.inputs[0]


def made_by(value: ir.Value | None, *operators: str) -> ir.Node | None:
    node = value.producer() if value else None
    return node if node and node.op_type in operators else None


def linear_weights(node: ir.Node) -> Floats | None:
    """[inputs, outputs], if the node is what `nn.Linear` exports as, and not a narrow one."""
    weights = node.inputs[1] if node.op_type in ("Gemm", "MatMul") else None
    if weights is None or weights.const_value is None:
        return None
    matrix = weights.const_value.numpy()
    matrix = matrix.T if node.attributes.get_int("transB", 0) else matrix
    return matrix if matrix.ndim == 2 and matrix.shape[1] >= NARROWEST else None


def undo_splits(graph: ir.Graph) -> None:
    """Parts that are joined again as they were split need neither."""
    for node in graph:
        split = made_by(node.inputs[0], "Split") if node.op_type == "Concat" else None
        if (
            split
            and [*node.inputs] == [*split.outputs]
            and node.outputs[0].shape == source(split).shape
        ):
            node.outputs[0].replace_all_uses_with(source(split))
