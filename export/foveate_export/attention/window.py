"""Local attention (Beltagy et al. 2020): a token sees `window` neighbours on each side.

Time and memory grow with length x window.
"""

import torch
from torch import Tensor

from foveate_export.attention.blocks import BlockAttention, in_blocks
from foveate_export.attention.dot_product import Scope


def window_attention(scope: Scope, window: int) -> BlockAttention:
    queries, keys, near = neighbourhoods(scope, window)
    return in_blocks(scope, queries, keys, scope.arange(scope.length), near)


def neighbourhoods(scope: Scope, window: int) -> tuple[Tensor, Tensor, Tensor]:
    """Runs of queries, each with the keys of three runs around it, and which pairs are near."""
    size = torch.sym_min(window, scope.length)  # type: ignore[no-untyped-call]
    starts = scope.arange((scope.length + size - 1) // size)[:, None] * size
    queries = starts + scope.arange(size)  # [blocks, size]
    keys = starts + scope.arange(3 * size) - size  # [blocks, 3 * size]
    return queries, keys, (keys[:, None] - queries[:, :, None]).abs() <= window
