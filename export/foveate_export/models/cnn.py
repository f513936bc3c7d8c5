"""A convolutional classifier with spatial attention before its last stage."""

from itertools import pairwise
from typing import Literal

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from foveate_export.attention.pooling import AttentionPooling, Reader
from foveate_export.attention.spatial import SpatialAttention
from foveate_export.models.pixels import PixelScaling
from foveate_runtime.manifest import Record


class CnnSettings(Record):
    image_size: PositiveInt = 32
    # The first layer's, then each stage's. A stage halves the height and the width.
    channels: tuple[PositiveInt, ...] = Field(default=(16, 64, 128, 224), min_length=2)
    attention: Literal["spatial", "none"] = "spatial"
    heads: PositiveInt = 4

    def model_post_init(self, _: object) -> None:
        if self.image_size < (smallest := 2 ** len(self.channels)):
            raise ValueError(f"so many stages need an image_size of {smallest} or more")


class CnnConfig(CnnSettings):
    kind: Literal["cnn"] = "cnn"
    classes: PositiveInt

    @property
    def tokens(self) -> int:
        """Few enough images to a batch for their feature maps to stay in the processor's cache."""
        return max(1, self.image_size // 4) ** 2


class Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shrink = nn.Sequential(
            _convolution(inputs, outputs), nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU(True)
        )
        self.refine = nn.Sequential(
            _convolution(outputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU(True)
        )

    def forward(self, features: Tensor) -> Tensor:
        shrunk: Tensor = self.shrink(features)
        refined: Tensor = self.refine(shrunk)
        return shrunk + refined


class Cnn(nn.Module):
    def __init__(self, config: CnnConfig) -> None:
        super().__init__()
        self.config = config
        channels = config.channels
        self.scaling = PixelScaling()
        self.embedding = nn.Sequential(nn.Conv2d(3, channels[0], 3, padding=1), nn.ReLU(True))
        self.stages = nn.Sequential(*(Stage(*each) for each in pairwise(channels)))
        if config.attention == "spatial":
            self.stages.insert(len(self.stages) - 1, SpatialAttention(channels[-2], config.heads))
        self.pooling = AttentionPooling(channels[-1])
        self.output = nn.Linear(channels[-1], config.classes)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """As `VisionTransformer.forward`."""
        features = self.stages(self.embedding(self.scaling(pixels).permute(0, 3, 1, 2)))
        pooled, weights = self.pooling(features.flatten(2).transpose(1, 2), Reader())
        return self.output(pooled), weights.unflatten(1, features.shape[2:])


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
