"""Cached keys and values as int8, with a fixed scale for each tensor."""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from foveate_export.exporting.quantize import byte_steps
from foveate_export.exporting.rewriting import ATTENTION, Edit, named, typed
from foveate_runtime.decoding.prediction import Floats
from foveate_runtime.manifest import State

HEADROOM = 1.2  # over the largest value seen; anything beyond it is clipped
KEYS, KEY_SCALES = 3, 12  # among the attention's inputs; the values' come next
QUANTIZED: dict[str, str | int] = {
    "k_quant_type": "PER_TENSOR",
    "v_quant_type": "PER_TENSOR",
    "kv_cache_bit_width": 8,
}
INT8 = ir.DataType.INT8


def quantize_caches(encoder: ir.Graph, step: ir.Graph, peaks: Mapping[State, Floats]) -> None:
    """peaks: the magnitudes that a sample reached, [count]"""
    for state, peak in peaks.items():
        scales = byte_steps(peak * np.float32(HEADROOM))
        if state.kind == "fixed":
            edit, floats = Edit(encoder, state.name), named(encoder.outputs, state.name)
            levels = edit.apply("QuantizeLinear", floats, scales, np.zeros(state.count, np.int8))
            edit.replace_output(floats, {state.name: typed(levels, INT8, floats.shape)})
        for read, written, own in zip(state.inputs, state.outputs, scales, strict=True):
            typed(named(step.outputs, written), INT8)
            for node, index in typed(named(step.inputs, read), INT8).uses():
                _read_levels(step, node, index, own)


def _read_levels(step: ir.Graph, node: ir.Node, index: int, scale: np.float32) -> None:
    edit = Edit(step, node.name)
    if node.op_type == ATTENTION:
        node.resize_inputs(KEY_SCALES + 2)
        node.replace_input_with(KEY_SCALES + index - KEYS, edit.constant([scale]))
        node.attributes.update({a.name: a for a in ir.convenience.convert_attributes(QUANTIZED)})
    elif node.op_type == "GatherND":  # it picks keys for their attention scores
        picked = edit.apply("Cast", edit.apply(node.op_type, *node.inputs), to=ir.DataType.FLOAT)
        edit.replace(node, edit.apply("Mul", picked, scale))
