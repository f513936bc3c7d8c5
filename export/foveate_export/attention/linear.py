"""Linear attention (Katharopoulos et al. 2020): weights are f(q) . f(k), with f = elu + 1.

Keys and values are summed before any query is applied, so cost is linear in the length.
"""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from foveate_export.attention.dot_product import Scope, join_heads, split_heads

EPSILON = 1e-6


@dataclass(frozen=True)
class LinearAttention:
    scope: Scope

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (split_heads(each, self.scope.heads) for each in (query, key, value))
        query = functional.elu(query) + 1  # [batch, heads, length, head_size]
        key = (functional.elu(key) + 1).transpose(2, 3) * self.scope.real_keys()
        return join_heads(query @ (key @ value) / (query @ key.sum(3, keepdim=True) + EPSILON))
