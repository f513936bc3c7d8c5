"""The usual way to ONNX Runtime: transformers' model, torch.onnx.export and quantize_dynamic."""

import tempfile
from pathlib import Path

import onnx
import torch
import transformers
from torch.export import Dim

import foveate_runtime.onnx_runtime  # noqa: F401, to turn its telemetry off


def text_graph(checkpoint):
    tokens, axes = torch.ones(2, 9, dtype=torch.long), {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    inputs = {"input_ids": tokens, "attention_mask": tokens.tril(7)}
    return _int8(transformers.AutoModelForSequenceClassification, checkpoint, inputs, axes)


def image_graph(checkpoint):
    inputs = {"pixel_values": torch.zeros(2, 3, 224, 224)}
    return _int8(transformers.AutoModelForImageClassification, checkpoint, inputs, {0: Dim.DYNAMIC})


def _int8(loader, checkpoint, inputs, axes):
    from onnxruntime.quantization import quantize_dynamic

    path = Path("build", f"{Path(checkpoint).name}.int8.onnx")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        model = loader.from_pretrained(checkpoint).eval()
        shapes = dict.fromkeys(inputs, axes)
        with tempfile.TemporaryDirectory() as folder:
            torch.onnx.export(
                model, (), f"{folder}/a.onnx", kwargs=inputs, dynamic_shapes=shapes, verbose=False
            )
            graph = onnx.load(f"{folder}/a.onnx")
        del graph.graph.value_info[:]  # the quantiser transposes weights, and would contradict it
        quantize_dynamic(graph, path, op_types_to_quantize=["MatMul"])
    return path
