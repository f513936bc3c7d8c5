"""Attention as ONNX Runtime's GroupQueryAttention, which reads only each row's own length.

These callables record the operator for export; in PyTorch itself they compute nothing.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from foveate_export.attention.pooling import Reader

HEAD_SIZE_MULTIPLE = 8  # the operator's own requirement


def require_servable(head_size: int) -> None:
    if head_size % HEAD_SIZE_MULTIPLE:
        raise ValueError(
            f"the head size must be a multiple of {HEAD_SIZE_MULTIPLE} to be served, "
            f"not {head_size}"
        )


class FusedAttention:
    """Attention over the first `lengths` keys of each row."""

    def __init__(
        self, heads: int, scale: float, lengths: Tensor, bias: Tensor | None = None
    ) -> None:
        self._heads = heads
        self._scale = scale
        self._last_keys = (lengths - 1).int()
        self._longest = lengths.max().int()
        self._bias = bias

    def __call__(
        self, packed: Tensor, cache: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """The context, and the cache with the new keys and values appended.

        packed: queries, keys and values side by side, [rows, length, 3 * heads * head_size]
        cache: keys and values, each [rows, heads, capacity, head_size]
        """
        return self._attend([packed, None, None], packed.shape[2] // 3, cache)

    def read(self, query: Tensor, cache: tuple[Tensor, Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Nothing is appended. query: [rows, 1, heads * head_size]"""
        width = cache[0].shape[1] * cache[0].shape[3]
        nothing = query.new_zeros(query.shape[0], 0, width)
        return self._attend([query, nothing, nothing], query.shape[2], cache)

    def _attend(
        self, given: list[Any], width: int, cache: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, list[Tensor]]:
        rows, length, _ = given[0].shape
        inputs = [*given, *(cache or (None, None)), self._last_keys, self._longest]
        if self._bias is not None:
            inputs += [None, None, None, self._bias]  # skips the inputs of rotary positions
        kept = cache[0].shape if cache else (rows, self._heads, length, width // self._heads)
        context, *appended = torch.onnx.ops.symbolic_multi_out(
            "com.microsoft::GroupQueryAttention",
            inputs,
            {
                "num_heads": self._heads,
                "kv_num_heads": kept[1],
                "scale": self._scale,
                "causal": int(cache is not None),
            },
            dtypes=[given[0].dtype] * 3,
            shapes=[(rows, length, width), kept, kept],
            version=1,
        )
        return context, appended


class FusedReader(Reader):
    """Each probe is a head, and all heads share one cache: the states."""

    def __call__(self, probes: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        assert self.lengths is not None
        attention = FusedAttention(probes.shape[1], 1.0, self.lengths)
        averages, _ = attention.read(probes.flatten(1)[:, None], (states[:, None],) * 2)
        return averages.view(probes.shape), self.weights(probes, states)


@dataclass
class GrowingAttention:
    """One layer's self-attention for one new token a row, which it appends to the cache."""

    attention: FusedAttention
    cache: tuple[Tensor, Tensor]
    outputs: list[Tensor] = field(default_factory=list)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        context, self.outputs = self.attention(torch.cat([query, key, value], 2), self.cache)
        return context


@dataclass
class FixedAttention:
    """One layer's cross-attention: its keys and values are a cache to which nothing is added."""

    attention: FusedAttention
    outputs: list[Tensor] = field(default_factory=list)
    query: Tensor = field(init=False)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        self.query = query
        context, self.outputs = self.attention.read(query, (key, value))
        return context


def pick(tensor: Tensor, places: Tensor) -> Tensor:
    """`tensor[*places.unbind(-1)]`, reading nothing else of a tensor that may be a whole cache."""
    shape = (*places.shape[:-1], *tensor.shape[places.shape[-1] :])
    return torch.onnx.ops.symbolic("GatherND", [tensor, places], dtype=tensor.dtype, shape=shape)
