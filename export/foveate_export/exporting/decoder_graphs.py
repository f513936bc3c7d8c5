"""The encoder and step graphs that the decoding engine runs, for any architecture."""

from typing import Protocol

import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.export import Dim

from foveate_export.exporting.tracing import Example, sequence_inputs, trace
from foveate_runtime.manifest import State


class Served(Protocol):
    """An architecture's side of the two graphs."""

    states: tuple[State, ...]
    encode_alone: bool
    attends: bool

    def encode(self, tokens: Tensor, lengths: Tensor) -> list[Tensor]:
        """tokens [batch, length] -> fixed and replaced states, [positions, count, heads, width]."""

    def step(
        self,
        tokens: Tensor,
        positions: Tensor,
        source_lengths: Tensor,
        watched: Tensor,
        states: list[Tensor],
    ) -> tuple[Tensor, list[Tensor]]:
        """A token for each row -> logits, and the next states, [rows, heads, capacity, width].

        If it `attends`, those come after the attention scores [places, heads] of the `watched`
        places, each a row and a position in its source.
        """


def trace_graphs(network: nn.Module, served: Served) -> dict[str, ir.Model]:
    rows = Dim("rows")
    step_inputs: dict[str, Example] = {
        "tokens": (torch.tensor([0, 0, 0]), {0: rows}),
        "positions": (torch.tensor([0, 4, 2]), {0: rows}),
        "source_lengths": (torch.tensor([7, 2, 4]), {0: rows}),
        "watched": (torch.zeros(6, 2, dtype=torch.long), {0: Dim("places")}),
    }
    for state in served.states:
        axes = (
            {0: rows} if state.kind == "replaced" else {0: rows, 2: Dim(f"{state.name}_capacity")}
        )
        shape = (3, state.heads, state.length(7, 5), state.width)
        step_inputs |= {name: (torch.zeros(shape), axes) for name in state.inputs}

    def encode(tokens: Tensor, lengths: Tensor) -> list[Tensor]:
        states = served.encode(tokens, lengths)
        # Their total shows a NaN before it is rounded to an integer, or is left in a slot.
        return [*states, torch.stack([state.sum() for state in states]).sum()]

    def step(
        tokens: Tensor, positions: Tensor, source_lengths: Tensor, watched: Tensor, *states: Tensor
    ) -> list[Tensor]:
        logits, others = served.step(tokens, positions, source_lengths, watched, list(states))
        return [logits, *others]

    first_states = [state.name for state in served.states if state.kind != "growing"]
    outputs = ["logits", "attention_scores"] if served.attends else ["logits"]
    outputs += [name for state in served.states for name in state.outputs]
    return {
        "encoder": trace(network, encode, sequence_inputs(), [*first_states, "total"]),
        "step": trace(network, step, step_inputs, outputs),
    }
