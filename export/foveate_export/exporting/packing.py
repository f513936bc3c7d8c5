"""Sequences laid end to end, so that the matrix products spend nothing on padding."""

import torch
from torch import Tensor
from torch.nn import functional

from foveate_export.attention.multi_head import Attend
from foveate_export.exporting.fused_attention import FusedAttention
from foveate_export.models.layers import Stack


class Packing:
    def __init__(self, lengths: Tensor, length: int) -> None:
        self._lengths, self._length = lengths, length
        places = torch.arange(length)
        real = places < lengths[:, None]
        self._to_packed = real.flatten().nonzero().squeeze(1)
        self._to_padded = (lengths.cumsum(0) - lengths)[:, None] + places * real
        self.positions = self.pack(places.expand_as(real))

    def pack(self, padded: Tensor) -> Tensor:
        """[batch, length, ...] -> [tokens, ...]"""
        return padded.flatten(0, 1).index_select(0, self._to_packed)

    def pad(self, packed: Tensor) -> Tensor:
        """[tokens, width] -> [batch, length, width]"""
        return functional.embedding(self._to_padded, packed)

    def self_attention(self, encoder: Stack) -> Attend:
        """The one step for which the tokens are padded again."""
        config, places = encoder.config, torch.arange(self._length)
        if config.attention != "dense":
            attend = encoder.pattern(self._lengths, self._length)
            return lambda *query_key_value: self.pack(attend(*map(self.pad, query_key_value)))
        bias = encoder.positions.bias(places[None], places)
        fused = FusedAttention(config.heads, config.attention_scale, self._lengths, bias)
        return lambda *query_key_value: self.pack(fused(self.pad(torch.cat(query_key_value, 1)))[0])
