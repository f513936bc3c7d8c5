"""The projections of multi-head attention (Vaswani et al. 2017).

How queries meet keys is passed in. Training attends over padded batches and serving over caches,
through the same modules.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from foveate_export.attention.dot_product import split_heads
from foveate_export.attention.pooling import Reader

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]  # query, key, value -> context


class Memory(NamedTuple):
    """An encoded source, as one layer's cross-attention reads it."""

    key: Tensor
    value: Tensor
    attend: Attend


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, head_size: int, bias: bool) -> None:
        super().__init__()
        self.heads = heads
        inner_width = heads * head_size
        self.query_key_value = nn.Linear(width, 3 * inner_width, bias)
        self.output = nn.Linear(inner_width, width, bias)

    def forward(self, hidden: Tensor, attend: Attend) -> Tensor:
        # hidden and the result: [..., width]
        result: Tensor = self.output(attend(*self.query_key_value(hidden).chunk(3, dim=-1)))
        return result

    def weights(self, hidden: Tensor, attend: Attend) -> Tensor:
        query, key, _ = self.query_key_value(hidden).chunk(3, dim=-1)
        return attention_weights(attend, query, key, self.heads)

    def first_token(self, hidden: Tensor, read: Reader, scale: float) -> tuple[Tensor, Tensor]:
        """Dense attention's result at position 0 alone, and its weights [batch, heads, length].

        With one query it is cheaper to move the key and value projections to its side, so that no
        other token is projected at all. The keys' bias cancels in the softmax.
        """
        projection, width = self.query_key_value, hidden.shape[-1]
        to_query, to_key, to_value = projection.weight.chunk(3)
        query_bias, _, value_bias = projection.bias.chunk(3)
        query = functional.linear(hidden[:, 0], to_query, query_bias) * scale
        by_head = (self.heads, -1, width)
        probes = torch.unflatten(query, 1, (self.heads, 1, -1)) @ to_key.reshape(by_head)
        mixed, weights = read(probes.squeeze(2), hidden)  # [batch, heads, width]
        context = mixed[:, :, None] @ to_value.reshape(by_head).transpose(1, 2)
        return self.output(context.flatten(1) + value_bias), weights


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int, head_size: int, bias: bool) -> None:
        super().__init__()
        self.heads = heads
        inner_width = heads * head_size
        self.query = nn.Linear(width, inner_width, bias)
        self.key_value = nn.Linear(width, 2 * inner_width, bias)
        self.output = nn.Linear(inner_width, width, bias)

    def remember(self, encoded: Tensor, attend: Attend) -> Memory:
        key, value = self.key_value(encoded).chunk(2, dim=-1)
        return Memory(key, value, attend)

    def forward(self, hidden: Tensor, memory: Memory) -> Tensor:
        result: Tensor = self.output(memory.attend(self.query(hidden), memory.key, memory.value))
        return result

    def weights(self, hidden: Tensor, memory: Memory) -> Tensor:
        return attention_weights(memory.attend, self.query(hidden), memory.key, self.heads)


def attention_weights(attend: Attend, query: Tensor, key: Tensor, heads: int) -> Tensor:
    """[batch, heads, queries, keys] for any mechanism: its context when the values are one-hot."""
    batch, length, _ = key.shape
    one_hot = torch.eye(length, dtype=key.dtype, device=key.device).repeat(batch, 1, heads)
    return split_heads(attend(query, key, one_hot), heads)
