"""Attention as ONNX Runtime's GroupQueryAttention, which reads only each row's own length.

These callables record the operator for export; in PyTorch itself they compute nothing.
"""

from dataclasses import dataclass, field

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

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return self.cached(query, key, value, None)[0]

    def cached(
        self, query: Tensor, key: Tensor, value: Tensor, cache: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, list[Tensor]]:
        """The context, and the cache with `key` and `value` appended.

        query, key, value: [rows, length, heads * head_size]
        cache: keys and values, each [rows, heads, capacity, head_size]
        """
        rows, length, width = query.shape
        inputs = [query, key, value, *(cache or (None, None)), self._last_keys, self._longest]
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
            dtypes=[query.dtype] * 3,
            shapes=[query.shape, kept, kept],
            version=1,
        )
        return context, appended


class FusedReader(Reader):
    """Each probe is a head, and all heads share one cache: the states."""

    def __call__(self, probes: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        assert self.lengths is not None
        read = FixedAttention(FusedAttention(probes.shape[1], 1.0, self.lengths))
        averages = read(probes.flatten(1), states[:, None], states[:, None])
        return averages.view(probes.shape), self.weights(probes, states)


@dataclass
class GrowingAttention:
    """One layer's self-attention for one new token a row, which it appends to the cache."""

    attention: FusedAttention
    cache: tuple[Tensor, Tensor]
    outputs: list[Tensor] = field(default_factory=list)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        context, self.outputs = self.attention.cached(
            query[:, None], key[:, None], value[:, None], self.cache
        )
        return context.squeeze(1)


@dataclass
class FixedAttention:
    """One layer's cross-attention: its keys and values are a cache to which nothing is added."""

    attention: FusedAttention
    outputs: list[Tensor] = field(default_factory=list)
    query: Tensor = field(init=False)

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        self.query, query = query, query[:, None]
        nothing = query[:, :0, : key.shape[1] * key.shape[3]]
        context, self.outputs = self.attention.cached(query, nothing, nothing, (key, value))
        return context.squeeze(1)


def pick(tensor: Tensor, places: Tensor) -> Tensor:
    """`tensor[*places.unbind(-1)]`, reading nothing else of a tensor that may be a whole cache."""
    shape = (*places.shape[:-1], *tensor.shape[places.shape[-1] :])
    return torch.onnx.ops.symbolic("GatherND", [tensor, places], dtype=tensor.dtype, shape=shape)
