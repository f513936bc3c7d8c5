"""A Transformer as the decoding engine runs it."""

import torch
from torch import Tensor

from foveate_export.attention.multi_head import Memory
from foveate_export.exporting.fused_attention import (
    FixedAttention,
    FusedAttention,
    GrowingAttention,
    require_servable,
)
from foveate_export.exporting.packing import Packing
from foveate_export.models.transformer import Transformer
from foveate_runtime.manifest import State


class ServedTransformer:
    """Its states are each layer's keys and values: of the source, then of the target."""

    def __init__(self, model: Transformer) -> None:
        encoder, decoder = model.config.encoder, model.config.decoder
        require_servable(encoder.head_width)
        require_servable(decoder.head_width)
        self._model = model
        self.encode_alone = encoder.attention != "dense"
        sizes = {"count": 2 * decoder.layers, "heads": decoder.heads, "width": decoder.head_width}
        self.states: tuple[State, ...] = (
            State(name="source", kind="fixed", **sizes),
            State(name="target", kind="growing", **sizes),
        )

    def encode(self, tokens: Tensor, lengths: Tensor) -> list[Tensor]:
        encoder, decoder = self._model.encoder, self._model.decoder
        packing = Packing(lengths, tokens.shape[1])
        encoded = encoder(
            self._model.embed_source(packing.pack(tokens)),
            packing.positions,
            [packing.self_attention(encoder)] * len(encoder.layers),
        )
        states = torch.cat([cross.key_value(encoded) for cross in decoder.cross_attentions()], 1)
        return [torch.unflatten(states, 1, (-1, decoder.config.heads, decoder.config.head_width))]

    def step(
        self, tokens: Tensor, positions: Tensor, source_lengths: Tensor, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        decoder = self._model.decoder
        heads, scale = decoder.config.heads, decoder.config.attention_scale
        caches = list(zip(states[::2], states[1::2], strict=True))
        source, target = caches[: len(decoder.layers)], caches[len(decoder.layers) :]

        lengths = positions + 1
        bias = decoder.positions.bias(positions[:, None], torch.arange(lengths.max().item()))
        read_target = FusedAttention(heads, scale, lengths, bias)
        read_source = FusedAttention(heads, scale, source_lengths)
        growing = [GrowingAttention(read_target, cache) for cache in target]
        fixed = [FixedAttention(read_source) for _ in source]
        memories = [Memory(*cache, read) for cache, read in zip(source, fixed, strict=True)]

        decoded = decoder(self._model.embed_target(tokens), positions, growing, memories)
        next_source = [tensor for layer in fixed for tensor in layer.outputs]
        next_target = [tensor for layer in growing for tensor in layer.outputs]
        return self._model.logits(decoded), next_source + next_target
