"""A Transformer encoder that ends in label scores: the body of BERT, ViT and their kin."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from foveate_export.attention.multi_head import Attend
from foveate_export.attention.pooling import AttentionPooling, Reader
from foveate_export.models.layers import Stack
from foveate_export.models.stack_config import StackConfig
from foveate_runtime.manifest import Record


class PooledEncoderConfig(Record):
    stack: StackConfig
    classes: PositiveInt
    # "first" takes the first token, as pretrained encoders do.
    pooling: Literal["attention", "first", "first_and_mean"] = "attention"
    head: Literal["tanh", "relu"] | None = None  # a hidden layer before the output


class Layout(NamedTuple):
    """How a batch's tokens are arranged. Training pads them, and serving lays them end to end."""

    positions: Tensor
    attend: Attend
    read: Reader
    pad: Callable[[Tensor], Tensor] = lambda states: states  # -> [batch, length, width]


class PooledEncoder(nn.Module):
    def __init__(self, config: PooledEncoderConfig) -> None:
        super().__init__()
        self.config = config
        width = config.stack.width
        self.stack = Stack(config.stack, decoder=False)
        if config.pooling == "attention":
            self.pooling = AttentionPooling(width)
        features = 2 * width if config.pooling == "first_and_mean" else width
        self.head = nn.Linear(features, features) if config.head else None
        self.output = nn.Linear(features, config.classes)

    def forward(self, embedded: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """Scores [batch, classes], and the attention [batch, length] that pooled them."""
        features, attention = self.features(embedded, layout)
        if self.head:
            features = self.head(features)
            features = features.tanh() if self.config.head == "tanh" else features.relu()
        return self.output(self.stack.dropout(features)), attention

    def features(self, embedded: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        stack, read = self.stack, layout.read
        attends = [layout.attend] * len(stack.layers)
        if self.config.pooling == "attention":
            states = layout.pad(stack(embedded, layout.positions, attends))
            pooled: tuple[Tensor, Tensor] = self.pooling(states, read)
            return pooled

        # Only the first token's output is needed of the last layer.
        states = layout.pad(stack.first_layers(embedded, layout.positions, attends[:-1]))
        last = stack.last_layer
        first, weights = last.first_token(states, read, stack.config.attention_scale)
        features = stack.norm(first)
        if self.config.pooling == "first_and_mean":  # images only, so nothing is padding
            others = stack.norm(last(states, layout.attend, None)[:, 1:])
            # Even weights, because ONNX Runtime's mean rounds differently at each batch size.
            mean, _ = read(torch.zeros_like(features)[:, None], others)
            features = torch.cat([features, mean.squeeze(1)], dim=1)
        return features, weights.mean(1)
