"""Writing the graphs of one precision, with each weight stored once."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import onnx_ir as ir

WEIGHTS_FILE = "weights.bin"
INLINE_BYTES = 1024  # shape inference reads small constants, and cannot read external ones


def save_graphs(graphs: Mapping[str, ir.Model], folder: Path) -> dict[str, Path]:
    """Write `<role>.onnx` files over one weights file. The models then read from that file."""
    folder.mkdir()
    offsets: dict[bytes, int] = {}  # by content: encoder and decoder often share an embedding
    with (folder / WEIGHTS_FILE).open("wb") as file:
        for model in graphs.values():
            for name, value in model.graph.initializers.items():
                tensor = value.const_value
                if tensor is None or tensor.nbytes <= INLINE_BYTES:
                    continue
                data = tensor.tobytes()
                digest = hashlib.sha256(data).digest()
                if digest not in offsets:
                    offsets[digest] = file.tell()
                    file.write(data)
                value.const_value = ir.ExternalTensor(
                    WEIGHTS_FILE,
                    offsets[digest],
                    len(data),
                    tensor.dtype,
                    shape=ir.Shape(tensor.shape.numpy()),
                    name=name,
                    base_dir=folder,
                )
    paths = {role: folder / f"{role}.onnx" for role in graphs}
    for role, model in graphs.items():
        ir.save(model, paths[role])
    return paths
