"""Global and local attention (Beltagy et al. 2020): a window, and first tokens open to all.

Time and memory grow with length x (window + global tokens).
"""

import torch
from torch import Tensor

from foveate_export.attention.blocks import in_blocks
from foveate_export.attention.dot_product import Scope
from foveate_export.attention.multi_head import Attend
from foveate_export.attention.window import neighbourhoods


def global_local_attention(scope: Scope, window: int, global_tokens: int) -> Attend:
    positions, hubs = scope.arange(scope.length), scope.arange(global_tokens)
    queries, keys, near = neighbourhoods(scope, window)
    near = near & (keys >= global_tokens)[:, None]  # a global token must not count twice
    local = in_blocks(
        scope,
        queries,
        torch.cat([hubs.expand(keys.shape[0], -1), keys], dim=1),
        positions,
        torch.cat([near.new_ones(*queries.shape, global_tokens), near], dim=2),
    )
    overall = in_blocks(scope, hubs[None], positions[None], positions.clamp(max=global_tokens - 1))
    is_global = (positions < global_tokens)[:, None]

    def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return torch.where(is_global, overall(query, key, value), local(query, key, value))

    return attend
