"""The encoder and step graphs that the decoding engine runs, for any architecture."""

from typing import Protocol

import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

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
        "ranked_rows": (torch.tensor([0, 2]), {0: Dim("ranked_rows")}),
        "top_k": (torch.tensor([2]), None),
        "watched": (torch.zeros(6, 2, dtype=torch.long), {0: Dim("places")}),
    }
    for state in served.states:
        axes = (
            {0: rows} if state.kind == "replaced" else {0: rows, 2: Dim(f"{state.name}_capacity")}
        )
        shape = (3, state.heads, state.length(7, 5), state.width)
        step_inputs |= {name: (torch.zeros(shape), axes) for name in state.inputs}

    def step(
        tokens: Tensor,
        positions: Tensor,
        source_lengths: Tensor,
        ranked_rows: Tensor,  # the rows that need log-probabilities
        top_k: Tensor,
        watched: Tensor,
        *states: Tensor,
    ) -> tuple[Tensor, ...]:
        logits, others = served.step(tokens, positions, source_lengths, watched, list(states))
        ranked = functional.embedding(ranked_rows, logits).log_softmax(dim=1)
        top = ranked.topk(top_k.item())  # type: ignore[arg-type]  # int() would fix it at tracing
        return logits, top.indices, top.values, *others

    first_states = [state.name for state in served.states if state.kind != "growing"]
    outputs = ["logits", "top_tokens", "top_log_probabilities"]
    outputs += ["attention_scores"] if served.attends else []
    outputs += [name for state in served.states for name in state.outputs]
    return {
        "encoder": trace(network, served.encode, sequence_inputs(), first_states),
        "step": trace(network, step, step_inputs, outputs),
    }
