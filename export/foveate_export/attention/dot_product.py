"""Scaled dot-product attention (Vaswani et al. 2017) over padded batches."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class DotProductAttention:
    """softmax(scale * q . k + bias) v for each head, over the keys that are visible."""

    heads: int
    scale: float
    bias: Tensor  # broadcasts to [batch, heads, queries, keys]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        # Each is [batch, length, heads * head_size].
        query, key, value = (
            torch.unflatten(each, -1, (self.heads, -1)).transpose(1, 2)
            for each in (query, key, value)
        )
        context = functional.scaled_dot_product_attention(
            query, key, value, self.bias, scale=self.scale
        )
        return context.transpose(1, 2).flatten(2)


def mask(bias: Tensor, visible: Tensor) -> Tensor:
    """Hide keys behind the type's lowest finite value: with -inf, a hidden row would be NaN."""
    return torch.where(visible, bias, torch.finfo(bias.dtype).min)


def real_keys(lengths: Tensor, padded_length: int) -> Tensor:
    """[batch, 1, 1, keys]: true where a key is not padding."""
    return torch.arange(padded_length, device=lengths.device) < lengths[:, None, None, None]
