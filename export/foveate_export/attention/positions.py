"""Three ways to tell a model where a token stands."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class Positions(nn.Module):
    """A scheme adds to the embeddings or to the attention scores. This one does neither."""

    def forward(self, embedded: Tensor, positions: Tensor) -> Tensor:
        # embedded: [..., width]; positions: [...]
        return embedded

    def bias(self, queries: Tensor, keys: Tensor) -> Tensor | None:
        """[batch, heads, queries, keys], from positions [batch, queries] and [(batch,) keys]."""
        return None


class AbsolutePositions(Positions):
    table: Tensor  # [max_length, width]

    def forward(self, embedded: Tensor, positions: Tensor) -> Tensor:
        return embedded + functional.embedding(positions, self.table)


class SinusoidalPositions(AbsolutePositions):
    """Vaswani et al. 2017, with all sines before all cosines, as Marian has them."""

    def __init__(self, max_length: int, width: int) -> None:
        super().__init__()
        frequencies = 10000 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
        angles = torch.arange(max_length)[:, None] * frequencies
        table = torch.cat([angles.sin(), angles.cos()], dim=1)[:, :width]
        self.register_buffer("table", table.float(), persistent=False)


class LearnedPositions(AbsolutePositions):
    """A trained vector for each position (Gehring et al. 2017)."""

    def __init__(self, max_length: int, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(max_length, width) * width**-0.5)


class RelativePositions(Positions):
    """A trained score for each head and bucket of distances (Raffel et al. 2020)."""

    bucket_of_offset: Tensor  # [2 * max_distance + 1]

    def __init__(self, heads: int, buckets: int, max_distance: int, causal: bool) -> None:
        super().__init__()
        self.max_distance = max_distance
        self.table = nn.Parameter(torch.zeros(buckets, heads))
        offsets = torch.arange(-max_distance, max_distance + 1)  # key minus query
        if causal:
            bucket = _bucket((-offsets).clamp(min=0), buckets, max_distance)
        else:
            half = buckets // 2
            bucket = _bucket(offsets.abs(), half, max_distance) + half * (offsets > 0)
        self.register_buffer("bucket_of_offset", bucket, persistent=False)

    def bias(self, queries: Tensor, keys: Tensor) -> Tensor:
        offsets = (keys[..., None, :] - queries[..., None]).clamp(
            -self.max_distance, self.max_distance
        )
        by_offset = functional.embedding(self.bucket_of_offset, self.table)
        return functional.embedding(offsets + self.max_distance, by_offset).permute(0, 3, 1, 2)


def _bucket(distances: Tensor, buckets: int, max_distance: int) -> Tensor:
    """Half of the buckets hold one distance each; the rest widen logarithmically."""
    exact = buckets // 2
    reach = torch.log(distances.clamp(min=exact) / exact) / math.log(max_distance / exact)
    far = (exact + (reach * (buckets - exact)).long()).clamp(max=buckets - 1)
    return torch.where(distances < exact, distances, far)
