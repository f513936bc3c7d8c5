"""Strided attention (Child et al. 2019): a token sees every `stride`-th token from itself.

Time and memory grow with length x length / stride.
"""

from foveate_export.attention.blocks import BlockAttention, in_blocks
from foveate_export.attention.dot_product import Scope


def strided_attention(scope: Scope, stride: int) -> BlockAttention:
    size = (scope.length + stride - 1) // stride
    groups = scope.arange(stride)[:, None] + scope.arange(size) * stride  # [stride, size]
    positions = scope.arange(scope.length)
    return in_blocks(scope, groups, groups, positions % stride * size + positions // stride)
