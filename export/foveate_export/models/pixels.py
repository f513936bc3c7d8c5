"""The first step of every image model, so that graphs take bytes and know their own scaling."""

import torch
from torch import Tensor, nn

Channels = tuple[float, float, float]


class PixelScaling(nn.Module):
    offset: Tensor
    gain: Tensor

    def __init__(self, mean: Channels = (0.5,) * 3, deviation: Channels = (0.25,) * 3) -> None:
        super().__init__()
        self.register_buffer("offset", 255 * torch.tensor(mean), persistent=False)
        self.register_buffer("gain", 1 / (255 * torch.tensor(deviation)), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        # pixels: [batch, height, width, 3], from 0 to 255
        return (pixels.float() - self.offset) * self.gain
