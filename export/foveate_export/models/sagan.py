"""The two networks of a self-attention GAN (Zhang et al. 2019).

Both have two layers at each resolution: one that changes it, and a residual one that keeps it.
Attention goes after the layers that the settings name, counted from 1.
"""

from itertools import pairwise, starmap
from typing import Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

from foveate_export.attention.spatial import SpatialAttention
from foveate_runtime.manifest import Record

SMALLEST_MAP = 4
WIDEST = 8  # times the base channels
LEAK = 0.2


class SaganSettings(Record):
    image_size: int = Field(default=32, ge=32, le=128)
    latent_size: PositiveInt = 128
    # At full resolution. They double each time that it halves.
    channels: PositiveInt = 64
    discriminator_channels: PositiveInt = 64
    attention_after: tuple[PositiveInt, ...] = (4,)
    discriminator_attention_after: tuple[PositiveInt, ...] = (4,)
    heads: PositiveInt = 4

    @property
    def doublings(self) -> int:
        return (self.image_size // SMALLEST_MAP).bit_length() - 1

    def widths(self, base: int) -> list[int]:
        """From full resolution down."""
        return [base * min(2**level, WIDEST) for level in range(self.doublings + 1)]

    def model_post_init(self, _: object) -> None:
        if self.image_size % 2**self.doublings:
            raise ValueError("image_size must be 32, 40, 48, 56, 64, 80, 96, 112 or 128")
        depths = {"attention_after": 2, "discriminator_attention_after": 0}
        for name, more in depths.items():
            if max(getattr(self, name), default=0) > (layers := 2 * self.doublings + more):
                raise ValueError(f"at this image_size, {name} takes layers from 1 to {layers}")


class SaganConfig(SaganSettings):
    kind: Literal["sagan"] = "sagan"
    classes: NonNegativeInt  # 0: unconditional


class ClassNorm(nn.Module):
    """Batch normalisation with a gain and a bias for each class."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels, affine=False)
        self.gain_table = nn.Parameter(torch.ones(classes, channels, 1, 1))
        self.bias_table = nn.Parameter(torch.zeros(classes, channels, 1, 1))

    def forward(self, features: Tensor, classes: Tensor) -> Tensor:
        gain, bias = self.gain_table[classes], self.bias_table[classes]
        normal: Tensor = self.norm(features)
        return normal.mul(gain.to(normal.dtype)).add_(bias.to(normal.dtype))


class Projection(nn.Linear):
    """From a vector to the smallest feature map."""

    def __init__(self, inputs: int, channels: int, side: int) -> None:
        super().__init__(inputs, side * side * channels, bias=False)
        self.shape = side, side, channels

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.unflatten(super().forward(vectors), 1, self.shape).permute(0, 3, 1, 2)


class Doubling(nn.Conv2d):
    """Repeats each pixel 2 x 2, then convolves 3 x 3; as one operation, it is 4/9 of the work."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, bias=False)

    def transposed_kernel(self) -> Tensor:
        """[inputs, outputs, 4, 4]"""
        padded = functional.pad(self.weight.transpose(0, 1).flip(2, 3), (1, 1, 1, 1))
        rows = padded[:, :, 1:] + padded[:, :, :-1]
        return rows[..., 1:] + rows[..., :-1]

    def forward(self, features: Tensor) -> Tensor:
        return functional.conv_transpose2d(features, self.transposed_kernel(), stride=2, padding=1)


class Grow(nn.Module):
    def __init__(self, enlarge: Projection | Doubling, channels: int, classes: int) -> None:
        super().__init__()
        self.enlarge = enlarge
        self.norm = ClassNorm(channels, classes)

    def forward(self, features: Tensor, classes: Tensor) -> Tensor:
        return torch.relu_(self.norm(self.enlarge(features), classes))


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return features + change


class Generator(nn.Module):
    def __init__(self, config: SaganConfig) -> None:
        super().__init__()
        self.config = config
        classes = max(1, config.classes)
        widths = config.widths(config.channels)[::-1]
        start = Projection(config.latent_size, widths[0], config.image_size >> config.doublings)
        enlargers: list[Projection | Doubling] = [start, *starmap(Doubling, pairwise(widths))]
        layers: list[tuple[nn.Module, int]] = []
        for enlarge, width in zip(enlargers, widths, strict=True):
            convolution = nn.Conv2d(width, width, 3, padding=1, bias=False)
            refine = Residual(convolution, nn.BatchNorm2d(width), nn.ReLU(True))
            layers += [(Grow(enlarge, width, classes), width), (refine, width)]
        self.layers = _with_attention(layers, config.attention_after, config.heads)
        self.output = nn.Conv2d(widths[-1], 3, 3, padding=1)
        _normalize_spectra(self)

    def forward(self, latents: Tensor, classes: Tensor) -> Tensor:
        """[batch, latent_size] and [batch] -> [batch, 3, size, size], from -1 to 1"""
        features = latents
        for layer in self.layers:
            features = layer(features, classes) if isinstance(layer, Grow) else layer(features)
        return torch.tanh(self.output(features))


class Discriminator(nn.Module):
    def __init__(self, config: SaganConfig) -> None:
        super().__init__()
        widths = [3, *config.widths(config.discriminator_channels)[1:]]
        layers: list[tuple[nn.Module, int]] = []
        for inputs, width in pairwise(widths):
            halve = nn.Sequential(nn.Conv2d(inputs, width, 4, 2, 1), nn.LeakyReLU(LEAK, True))
            refine = Residual(nn.Conv2d(width, width, 3, padding=1), nn.LeakyReLU(LEAK, True))
            layers += [(halve, width), (refine, width)]
        self.layers = _with_attention(layers, config.discriminator_attention_after, config.heads)
        self.output = nn.Linear(widths[-1], 1 + 2 * config.classes)
        _normalize_spectra(self)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """How real each image looks [batch], and scores [batch, 2 * classes].

        The scores are for each class among real images, then for each among generated ones.
        """
        scores = self.output(self.layers(images).sum((2, 3))).float()
        return scores[:, 0], scores[:, 1:]


def as_levels(images: Tensor) -> Tensor:
    """A generator's output -> [batch, size, size, 3], whose whole parts are the pixels' bytes"""
    return (images * 127.5 + 128).permute(0, 2, 3, 1)


def from_pixels(pixels: Tensor) -> Tensor:
    return (pixels / 127.5 - 1).permute(0, 3, 1, 2)


def _with_attention(
    layers: list[tuple[nn.Module, int]], after: tuple[int, ...], heads: int
) -> nn.Sequential:
    stack = nn.Sequential()
    for number, (layer, width) in enumerate(layers, 1):
        stack.append(layer)
        if number in after:
            stack.append(SpatialAttention(width, heads))
    return stack


def _normalize_spectra(network: nn.Module) -> None:
    for module in list(network.modules()):
        if isinstance(module, nn.Conv2d | nn.Linear):
            # Orthogonal, so that dividing by the largest singular value weakens no direction.
            nn.init.orthogonal_(module.weight)
            spectral_norm(module)
