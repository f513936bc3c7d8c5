"""A PyTorch module as an ONNX graph with dynamic axes."""

import logging
import warnings
from collections.abc import Mapping, Sequence

import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

OPSET = 23

# An input's example and its dynamic axes. A list becomes the inputs `name.0`, `name.1` and so on.
Example = tuple[Tensor | list[Tensor], object]


def trace(module: nn.Module, inputs: Mapping[str, Example], outputs: Sequence[str]) -> ir.Model:
    names = [
        each
        for name, (example, _) in inputs.items()
        for each in (
            [f"{name}.{i}" for i in range(len(example))] if isinstance(example, list) else [name]
        )
    ]
    # The exporter warns of its own internals; export checks the result against PyTorch instead.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(example for example, _ in inputs.values()),
            dynamic_shapes=tuple(axes for _, axes in inputs.values()),
            input_names=names,
            output_names=outputs,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    # The metadata holds stack traces, with paths of the exporting machine.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model
