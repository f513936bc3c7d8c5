"""Attention as ONNX Runtime's GroupQueryAttention, which reads only each row's own length.

These callables record the operator for export; in PyTorch itself they compute nothing.
"""

from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from foveate_export.attention.multi_head import Attend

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
                "kv_num_heads": self._heads,
                "scale": self._scale,
                "causal": int(cache is not None),
            },
            dtypes=[query.dtype] * 3,
            shapes=[query.shape, kept, kept],
            version=1,
        )
        return context, appended


@dataclass
class PackedAttention:
    """Self-attention for sentences laid end to end, [tokens, width]. Only this step is padded."""

    attend: Attend
    to_padded: Tensor  # [batch, length]: indices of packed tokens
    to_packed: Tensor  # [tokens]: indices into the flattened padded batch

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        pad = partial(functional.embedding, self.to_padded)
        context = self.attend(pad(query), pad(key), pad(value))
        return functional.embedding(self.to_packed, context.flatten(0, 1))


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

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query = query[:, None]
        nothing = query[:, :0]
        context, self.outputs = self.attention.cached(query, nothing, nothing, (key, value))
        return context.squeeze(1)
