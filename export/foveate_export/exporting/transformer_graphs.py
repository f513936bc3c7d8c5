"""A Transformer as the decoding engine runs it."""

import torch
from torch import Tensor
from torch.nn import functional

from foveate_export.attention.multi_head import Memory
from foveate_export.exporting.fused_attention import (
    FixedAttention,
    FusedAttention,
    GrowingAttention,
    pick,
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
        self.attends = True
        self.encode_alone = encoder.attention != "dense"
        # Every layer's projection of the source, as one product.
        parts = zip(
            *(each.key_value.parameters() for each in model.decoder.cross_attentions()), strict=True
        )
        self._key_values = [torch.cat(each).detach() for each in parts]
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
        states = functional.linear(encoded, *self._key_values)
        return [torch.unflatten(states, 1, (-1, decoder.config.heads, decoder.config.head_width))]

    def step(
        self,
        tokens: Tensor,
        positions: Tensor,
        source_lengths: Tensor,
        watched: Tensor,
        states: list[Tensor],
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

        embedded = self._model.embed_target(tokens[:, None])
        decoded = decoder(embedded, positions[:, None], growing, memories).squeeze(1)
        next_source = [tensor for layer in fixed for tensor in layer.outputs]
        next_target = [tensor for layer in growing for tensor in layer.outputs]
        # The first half of the layers looks around; the second looks at the word being translated.
        later = list(zip(fixed, source, strict=True))[len(fixed) // 2 :]
        scores = _scores([(layer.query, keys) for layer, (keys, _) in later], watched) * scale
        return self._model.logits(decoded), [scores, *next_source, *next_target]


def _scores(layers: list[tuple[Tensor, Tensor]], watched: Tensor) -> Tensor:
    """Queries [rows, 1, width] and cached keys -> [watched places, layers * heads]."""
    _, heads, _, width = layers[0][1].shape
    places = watched[:, [0, 0, 1]][:, None] * torch.tensor([1, 0, 1])
    places = places + torch.arange(heads)[:, None] * torch.tensor([0, 1, 0])  # row, head, position
    queries = torch.cat([pick(query, watched[:, :1]) for query, _ in layers], 2)
    keys = torch.cat([pick(keys, places) for _, keys in layers], 1)
    # A product, because ONNX Runtime's sum rounds differently at each batch size.
    return (
        (queries.reshape(-1, len(layers) * heads, width) * keys) @ torch.ones(width, 1)
    ).squeeze(2)
