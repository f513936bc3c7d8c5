"""A Transformer as the two graphs that the decoding engine runs."""

import onnx_ir as ir
import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

from foveate_export.attention.multi_head import Memory
from foveate_export.exporting.fused_attention import (
    FixedAttention,
    FusedAttention,
    GrowingAttention,
    PackedAttention,
    require_servable,
)
from foveate_export.exporting.tracing import trace
from foveate_export.models.transformer import Transformer
from foveate_runtime.decoding.graphs import StepOutput
from foveate_runtime.manifest import State


class EncoderGraph(nn.Module):
    """Sources to every decoder layer's cross keys and values, with no work spent on padding."""

    def __init__(self, model: Transformer) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        # tokens: [batch, length] -> [real tokens, 2 * layers, heads, head_size]
        encoder, decoder = self.model.encoder, self.model.decoder
        positions = torch.arange(tokens.shape[1])
        real = positions < lengths[:, None]
        to_packed = real.flatten().nonzero().squeeze(1)
        to_padded = (lengths.cumsum(0) - lengths)[:, None] + positions * real

        bias = encoder.positions.bias(positions[None], positions)
        attend = PackedAttention(
            FusedAttention(encoder.config, lengths, bias), to_padded, to_packed
        )
        encoded = encoder(
            self.model.embed_source(tokens.flatten()[to_packed]),
            positions.expand_as(tokens).flatten()[to_packed],
            [attend] * len(encoder.layers),
        )
        states = torch.cat([cross.key_value(encoded) for cross in decoder.cross_attentions()], 1)
        return torch.unflatten(states, 1, (-1, decoder.config.heads, decoder.config.head_width))


class StepGraph(nn.Module):
    """One more token for each row, each at a position of its own."""

    def __init__(self, model: Transformer) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        tokens: Tensor,  # [rows], as are positions and source_lengths
        positions: Tensor,
        source_lengths: Tensor,
        ranked_rows: Tensor,  # the rows that need log-probabilities
        top_k: Tensor,  # [1]
        source: list[Tensor],  # key, value, key, ... each [rows, heads, capacity, head_size]
        target: list[Tensor],
    ) -> tuple[Tensor, ...]:
        decoder = self.model.decoder
        lengths = positions + 1
        bias = decoder.positions.bias(positions[:, None], torch.arange(lengths.max().item()))
        read_target = FusedAttention(decoder.config, lengths, bias)
        read_source = FusedAttention(decoder.config, source_lengths)
        growing = [GrowingAttention(read_target, cache) for cache in _pairs(target)]
        fixed = [FixedAttention(read_source) for _ in decoder.layers]
        memories = [Memory(*pair, read) for pair, read in zip(_pairs(source), fixed, strict=True)]

        decoded = decoder(self.model.embed_target(tokens), positions, growing, memories)
        logits = self.model.logits(decoded)
        ranked = functional.embedding(ranked_rows, logits).log_softmax(dim=1)
        top = ranked.topk(top_k.item())  # type: ignore[arg-type]  # int() would fix it at tracing
        next_source = [tensor for layer in fixed for tensor in layer.outputs]
        next_target = [tensor for layer in growing for tensor in layer.outputs]
        return logits, top.indices, top.values, *next_source, *next_target


def decoder_states(model: Transformer) -> tuple[State, State]:
    config = model.config.decoder
    source = State(
        name="source",
        kind="fixed",
        count=2 * config.layers,
        heads=config.heads,
        width=config.head_width,
    )
    return source, source.model_copy(update={"name": "target", "kind": "growing"})


def trace_graphs(model: Transformer) -> dict[str, ir.Model]:
    """Traced at small sizes that differ from each other, so that no two axes are confused."""
    require_servable(model.config.encoder.head_width)
    require_servable(model.config.decoder.head_width)
    source, target = decoder_states(model)
    rows = Dim("rows")

    def integers(*values: int) -> Tensor:
        return torch.tensor(values)

    def cache(state: State, capacity: int) -> list[Tensor]:
        return [torch.zeros(3, state.heads, capacity, state.width) for _ in state.inputs]

    def cache_axes(state: State) -> list[dict[int, Dim]]:
        return [{0: rows, 2: Dim(f"{state.name}_capacity")}] * state.count

    encoder = trace(
        EncoderGraph(model),
        {
            "tokens": (torch.zeros(3, 7, dtype=torch.long), {0: rows, 1: Dim("length")}),
            "lengths": (integers(7, 2, 4), {0: rows}),
        },
        [source.name],
    )
    step = trace(
        StepGraph(model),
        {
            "tokens": (integers(0, 0, 0), {0: rows}),
            "positions": (integers(0, 4, 2), {0: rows}),
            "source_lengths": (integers(7, 2, 4), {0: rows}),
            "ranked_rows": (integers(0, 2), {0: Dim("ranked_rows")}),
            "top_k": (integers(2), None),
            source.name: (cache(source, 7), cache_axes(source)),
            target.name: (cache(target, 5), cache_axes(target)),
        },
        [*StepOutput._fields, *source.outputs, *target.outputs],
    )
    return {"encoder": encoder, "step": step}


def _pairs(tensors: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
    return list(zip(tensors[::2], tensors[1::2], strict=True))
