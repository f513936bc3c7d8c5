"""The Vision Transformer (Dosovitskiy et al. 2021). DINOv2 is a configuration of it."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from foveate_export.attention.dot_product import DotProductAttention
from foveate_export.attention.pooling import Reader
from foveate_export.models.pixels import Channels, PixelScaling
from foveate_export.models.pooled_encoder import Layout, PooledEncoder, PooledEncoderConfig


class VisionTransformerConfig(PooledEncoderConfig):
    kind: Literal["vision-transformer"] = "vision-transformer"
    image_size: PositiveInt
    patch_size: PositiveInt
    mean: Channels = (0.5,) * 3
    deviation: Channels = (0.25,) * 3

    def model_post_init(self, _: object) -> None:
        if self.image_size % self.patch_size:
            raise ValueError(f"the image size must be a multiple of {self.patch_size}, a patch's")

    @property
    def tokens(self) -> int:
        return self.stack.max_length


def token_count(image_size: int, patch_size: int) -> int:
    return 1 + (image_size // patch_size) ** 2  # the class token comes first


class VisionTransformer(nn.Module):
    def __init__(self, config: VisionTransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.scaling = PixelScaling(config.mean, config.deviation)
        self.patch_embedding = nn.Linear(3 * config.patch_size**2, config.stack.width)
        self.class_token = nn.Parameter(torch.zeros(config.stack.width))
        self.encoder = PooledEncoder(config)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """pixels [batch, size, size, 3] -> scores, and attention [batch, rows, columns]."""
        scores, attention = self.encoder(*self.embed(pixels))
        side = self.config.image_size // self.config.patch_size
        return scores, attention[:, 1:].unflatten(1, (side, side))

    def embed(self, pixels: Tensor) -> tuple[Tensor, Layout]:
        stack, patch = self.config.stack, self.config.patch_size
        side = self.config.image_size // patch
        cut = self.scaling(pixels).reshape(-1, side, patch, side, 3 * patch).transpose(2, 3)
        patches = self.patch_embedding(cut.reshape(-1, side * side, 3 * patch * patch))
        first = self.class_token.to(patches.dtype).expand(pixels.shape[0], 1, -1)
        positions = torch.arange(self.config.tokens, device=pixels.device)
        attend = DotProductAttention(stack.heads, stack.attention_scale)
        return torch.cat([first, patches], dim=1), Layout(positions, attend, Reader())
