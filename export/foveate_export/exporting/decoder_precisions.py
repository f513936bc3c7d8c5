"""A translator's graphs at reduced precisions."""

from itertools import chain

import onnx_ir as ir

from foveate_export.exporting.bundling import Traced
from foveate_export.exporting.byte_caches import quantize_caches
from foveate_export.exporting.calibration import Calibration
from foveate_export.exporting.half import HALF, halve
from foveate_export.exporting.quantize import quantize
from foveate_export.exporting.rewriting import Edit, typed
from foveate_export.exporting.shortlisting import shortlist_by_estimate, shortlist_exactly
from foveate_runtime.manifest import DecoderSpec


def to_int8(graphs: Traced, spec: DecoderSpec, calibration: Calibration) -> None:
    if any(state.kind == "growing" for state in spec.states):  # a Transformer's
        quantize_caches(graphs["encoder"].graph, graphs["step"].graph, calibration.peaks)
    shortlist_by_estimate(graphs["step"], calibration.states)
    for graph in graphs.values():
        quantize(graph)


def to_fp16(graphs: Traced, spec: DecoderSpec) -> None:
    states = frozenset(chain.from_iterable([s.name, *s.inputs, *s.outputs] for s in spec.states))
    for graph in graphs.values():
        halve(graph, states)
    shortlist_exactly(graphs["step"])
    graphs["copy"] = _copy_graph(graphs["step"])


def _copy_graph(like: ir.Model) -> ir.Model:
    """Copies vectors on the device. Their indices are the sums of all places and all offsets."""
    graph = ir.Graph([], [], nodes=[], name="copy", opset_imports=dict(like.opset_imports))
    edit = Edit(graph, "copy")

    def side(name: str) -> tuple[ir.Value, ir.Value]:
        vectors = ir.val(name, HALF, [f"{name}_vectors", "width"])
        places, offsets = (
            ir.val(f"{name}_{n}", ir.DataType.INT64, [n]) for n in ("places", "offsets")
        )
        graph.inputs.extend([vectors, places, offsets])
        return vectors, edit.apply("Add", edit.apply("Unsqueeze", places, [1]), offsets)

    copied, (target, indices) = edit.apply("Gather", *side("source")), side("target")
    result = edit.apply("ScatterND", target, edit.apply("Unsqueeze", indices, [2]), copied)
    result.name = "target.next"
    graph.extend(edit.nodes)
    graph.outputs.append(typed(result, HALF, target.shape))
    return ir.Model(graph, ir_version=like.ir_version)
