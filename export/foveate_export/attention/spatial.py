"""Spatial attention (Zhang et al. 2019): each place in a feature map sees every other."""

import torch
from torch import Tensor, nn

from foveate_export.attention.dot_product import DotProductAttention
from foveate_export.attention.multi_head import SelfAttention


class SpatialAttention(nn.Module):
    """Its gate starts at zero, so a network learns from local features first."""

    def __init__(self, channels: int, heads: int) -> None:
        super().__init__()
        if channels % heads:
            raise ValueError(f"{channels} channels are not divisible by {heads} heads")
        self.attend = DotProductAttention(heads, (channels // heads) ** -0.5)
        self.attention = SelfAttention(channels, heads, channels // heads, bias=True)
        self.gate = nn.Parameter(torch.zeros(()))

    def weights(self, features: Tensor) -> Tensor:
        """[batch, heads, places, places], with places in row-major order."""
        return self.attention.weights(features.flatten(2).transpose(1, 2), self.attend)

    def forward(self, features: Tensor) -> Tensor:
        # features and the result: [batch, channels, height, width]
        context: Tensor = self.attention(features.flatten(2).transpose(1, 2), self.attend)
        return features + self.gate * context.transpose(1, 2).reshape(features.shape)
