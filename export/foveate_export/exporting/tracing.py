"""PyTorch code as an ONNX graph with dynamic axes."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence

import onnx_ir as ir
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass, RemoveUnusedNodesPass
from torch import Tensor, nn
from torch.export import Dim

from foveate_export.exporting.rewriting import undo_splits

OPSET = 23

Example = tuple[Tensor, Mapping[int, Dim] | None]  # an input, and its dynamic axes


class _Function(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., object]) -> None:
        super().__init__()
        self.owner = owner
        self.function = function

    def forward(self, *inputs: Tensor) -> object:
        return self.function(*inputs)


def sequence_inputs() -> dict[str, Example]:
    """Sizes that are small and differ from each other, so that no two axes are confused."""
    rows = Dim("rows")
    return {
        "tokens": (torch.zeros(3, 7, dtype=torch.long), {0: rows, 1: Dim("length")}),
        "lengths": (torch.tensor([7, 2, 4]), {0: rows}),
    }


def trace(
    module: nn.Module,
    function: Callable[..., object],
    inputs: Mapping[str, Example],
    outputs: Sequence[str],
) -> ir.Model:
    """`function` of the inputs, in order. It uses the weights of `module`."""
    # The exporter warns of its own internals; export checks the result against PyTorch instead.
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Function(module, function).eval(),
            tuple(example for example, _ in inputs.values()),
            dynamic_shapes=(tuple(axes for _, axes in inputs.values()),),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    undo_splits(program.model.graph)
    RemoveUnusedNodesPass()(program.model)
    # The metadata holds stack traces, with paths of the exporting machine.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model
