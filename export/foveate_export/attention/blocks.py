"""What the sparse patterns share: small dense attentions over chosen positions.

No length x length matrix is built, neither of scores nor as a mask.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from foveate_export.attention.dot_product import DotProductAttention, Scope


@dataclass(frozen=True)
class BlockAttention:
    attention: DotProductAttention  # over [batch * blocks, ...]
    queries: Tensor  # [blocks, queries]: positions
    keys: Tensor  # [blocks, keys]
    order: Tensor  # [length]: where each position is among the flattened queries

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        context = self.attention(
            query[:, self.queries].flatten(0, 1),
            key[:, self.keys].flatten(0, 1),
            value[:, self.keys].flatten(0, 1),
        )
        return context.reshape(query.shape[0], -1, value.shape[-1])[:, self.order]


def in_blocks(
    scope: Scope, queries: Tensor, keys: Tensor, order: Tensor, allowed: Tensor | None = None
) -> BlockAttention:
    """Each block's queries see its keys where `allowed`, which is [blocks, queries, keys].

    Positions may lie outside the sequence: such keys are hidden, and such queries are dropped.
    """
    visible = ((keys >= 0) & (keys < scope.lengths[:, None, None]))[:, :, None, None]
    if allowed is not None:
        visible = visible & allowed[:, None]
    bias = scope.bias(visible, queries, keys).flatten(0, 1)
    bias = bias.expand(-1, -1, queries.shape[1], -1)  # ONNX Runtime does not broadcast this axis
    positions = torch.arange(scope.length, device=keys.device)
    last = positions[-1]
    return BlockAttention(
        DotProductAttention(scope.heads, scope.scale, bias),
        torch.minimum(queries, last),
        torch.minimum(keys.clamp(min=0), last),
        order,
    )
