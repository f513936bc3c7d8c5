"""Dot-product attention (Vaswani et al. 2017) over padded batches."""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

from foveate_export.attention.positions import Positions


@dataclass(frozen=True)
class DotProductAttention:
    """softmax(scale * q . k + bias) v for each head."""

    heads: int
    scale: float
    bias: Tensor | None = None  # broadcasts to [batch, heads, queries, keys]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (split_heads(each, self.heads) for each in (query, key, value))
        if torch.is_autocast_enabled("cpu"):  # the fused kernel trains slowly in bfloat16 on a CPU
            scores = (query * self.scale) @ key.transpose(2, 3)
            if self.bias is not None:
                scores = scores + self.bias.to(scores.dtype)
            return join_heads(scores.softmax(-1) @ value)
        return join_heads(
            functional.scaled_dot_product_attention(query, key, value, self.bias, scale=self.scale)
        )


@dataclass(frozen=True)
class Scope:
    """A padded batch of keys, and how they are scored. Each attention pattern starts from one."""

    heads: int
    scale: float
    lengths: Tensor  # [batch]
    length: int  # with padding
    positions: Positions = field(default_factory=Positions)

    def arange(self, end: int) -> Tensor:
        return torch.arange(end, device=self.lengths.device)

    def real_keys(self) -> Tensor:
        return real_keys(self.lengths, self.length)

    def bias(self, visible: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
        """What the position scheme adds to the scores, with keys hidden unless `visible`."""
        bias = self.positions.bias(queries, keys)
        return mask(torch.zeros((), device=visible.device) if bias is None else bias, visible)


def dense_attention(scope: Scope, causal: bool = False) -> DotProductAttention:
    """Every query sees every key, or, if causal, none after itself."""
    positions = scope.arange(scope.length)
    visible = positions <= positions[:, None] if causal else scope.real_keys()
    bias = scope.bias(visible, positions[None], positions)
    return DotProductAttention(scope.heads, scope.scale, bias)


def mask(scores: Tensor, visible: Tensor) -> Tensor:
    """Hide keys behind a finite value: with -inf, a row with none visible would be NaN."""
    # Halved, so that it stays finite when autocast rounds it to bfloat16.
    return torch.where(visible, scores, torch.finfo(scores.dtype).min / 2)


def real_keys(lengths: Tensor, padded_length: int) -> Tensor:
    """[batch, 1, 1, keys]: true where a key is not padding."""
    return torch.arange(padded_length, device=lengths.device) < lengths[:, None, None, None]


def split_heads(states: Tensor, heads: int) -> Tensor:
    """[batch, length, heads * head_size] -> [batch, heads, length, head_size]"""
    return torch.unflatten(states, -1, (heads, -1)).transpose(1, 2)


def join_heads(states: Tensor) -> Tensor:
    return states.transpose(1, 2).flatten(2)
