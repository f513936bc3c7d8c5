"""The recurrent translator as the decoding engine runs it."""

import torch
from torch import Tensor, nn

from foveate_export.exporting.fused_attention import FusedAttention, pick
from foveate_export.exporting.packing import Packing
from foveate_export.models.rnn import RnnTranslator
from foveate_runtime.manifest import State


class ServedRnn:
    """Its states are the decoder's, then, with attention, the source's keys and values."""

    encode_alone = True

    def __init__(self, model: RnnTranslator) -> None:
        self._model = model
        self.attends = model.attention is not None
        width = model.config.width
        hidden = State(name="hidden", kind="replaced", count=1, heads=1, width=width)
        source = State(name="source", kind="fixed", count=2, heads=1, width=width)
        self.states: tuple[State, ...] = (hidden, source) if model.attention else (hidden,)

    def encode(self, tokens: Tensor, lengths: Tensor) -> list[Tensor]:
        model = self._model
        memory, last_states = onnx_gru(model.encoder, model.embed(tokens), lengths)
        hidden = model.first_state(last_states)[:, None, None]
        if model.attention is None:
            return [hidden]
        memory = Packing(lengths, tokens.shape[1]).pack(memory)
        return [hidden, torch.stack([model.attention.key(memory), memory], dim=1)[:, :, None]]

    def step(
        self,
        tokens: Tensor,
        positions: Tensor,
        source_lengths: Tensor,
        watched: Tensor,
        states: list[Tensor],
    ) -> tuple[Tensor, list[Tensor]]:
        model = self._model
        state = model.decoder(model.embed(tokens), states[0].flatten(1))
        if model.attention is None:
            return model.logits(state, None), [state[:, None, None]]
        _, keys, values = states
        longest = torch.arange(source_lengths.max().item())
        scores = model.attention.scores(state, keys.squeeze(1)[:, longest])
        # With a query of zeros the bias is the whole score, and the operator does the rest over
        # each row's own length.
        attention = FusedAttention(1, 1.0, source_lengths, scores[:, None, None])
        context, unchanged = attention.read(torch.zeros_like(state)[:, None], (keys, values))
        return model.logits(state, context.squeeze(1)), [
            pick(scores, watched)[:, None],
            state[:, None, None],
            *unchanged,
        ]


def onnx_gru(gru: nn.GRU, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """A bidirectional layer as ONNX's operator; PyTorch's own export knows no `lengths`.

    inputs: [batch, length, width] -> states [batch, length, 2 * size], last [2, batch, size]
    """

    def both_ways(name: str) -> Tensor:
        stacked = torch.stack([getattr(gru, f"{name}_l0"), getattr(gru, f"{name}_l0_reverse")])
        reset, update, new = stacked.chunk(3, dim=1)
        return torch.cat([update, reset, new], dim=1)  # ONNX's order of gates

    batch, length, _ = inputs.shape
    size = gru.hidden_size
    biases = torch.cat([both_ways("bias_ih"), both_ways("bias_hh")], dim=1)
    states, last = torch.onnx.ops.symbolic_multi_out(
        "GRU",
        [
            inputs.transpose(0, 1),
            both_ways("weight_ih"),
            both_ways("weight_hh"),
            biases,
            lengths.int(),
        ],
        {"hidden_size": size, "direction": "bidirectional", "linear_before_reset": 1},
        dtypes=[inputs.dtype] * 2,
        shapes=[(length, 2, batch, size), (2, batch, size)],
    )
    return states.permute(2, 0, 1, 3).flatten(2), last
