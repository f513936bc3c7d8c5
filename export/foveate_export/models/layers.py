"""The Transformer layer, and a stack of them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from foveate_export.attention.multi_head import Attend, CrossAttention, Memory, SelfAttention
from foveate_export.attention.positions import (
    LearnedPositions,
    Positions,
    RelativePositions,
    SinusoidalPositions,
)
from foveate_runtime.manifest import Record

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


class StackConfig(Record):
    width: PositiveInt = 512
    layers: PositiveInt = 6
    heads: PositiveInt = 8
    head_size: PositiveInt | None = None  # None: width / heads
    scaled_attention: bool = True
    feed_forward_width: PositiveInt = 2048
    activation: Activation = "relu"
    gated: bool = False
    norm: Literal["layer", "rms"] = "layer"
    norm_first: bool = True
    norm_epsilon: PositiveFloat = 1e-5
    bias: bool = True
    dropout: float = Field(0.1, ge=0, lt=1)
    positions: Literal["sinusoidal", "learned", "relative"] = "sinusoidal"
    max_length: PositiveInt = 512
    relative_buckets: PositiveInt = 32
    relative_max_distance: PositiveInt = 128

    def model_post_init(self, _: object) -> None:
        if self.head_size is None and self.width % self.heads:
            raise ValueError(f"width {self.width} is not divisible by {self.heads} heads")

    @property
    def head_width(self) -> int:
        return self.head_size or self.width // self.heads

    @property
    def attention_scale(self) -> float:
        return self.head_width**-0.5 if self.scaled_attention else 1.0


class FeedForward(nn.Module):
    """Two projections; if gated, the activation multiplies a third (Shazeer 2020)."""

    def __init__(self, config: StackConfig) -> None:
        super().__init__()
        inner_width = config.feed_forward_width
        self.gated = config.gated
        self.activation = ACTIVATIONS[config.activation]
        self.expand = nn.Linear(config.width, inner_width * (1 + config.gated), config.bias)
        self.contract = nn.Linear(inner_width, config.width, config.bias)

    def forward(self, hidden: Tensor) -> Tensor:
        inner = self.expand(hidden)
        if self.gated:
            gate, linear = inner.chunk(2, dim=-1)
            inner = self.activation(gate) * linear
        else:
            inner = self.activation(inner)
        result: Tensor = self.contract(inner)
        return result


class Layer(nn.Module):
    """Self-attention, cross-attention in a decoder, then feed-forward: each on a residual path."""

    def __init__(self, config: StackConfig, decoder: bool) -> None:
        super().__init__()
        sizes = (config.width, config.heads * config.head_width, config.bias)
        self.norm_first = config.norm_first
        self.dropout = nn.Dropout(config.dropout)
        self.self_attention = SelfAttention(*sizes)
        self.self_attention_norm = _norm(config)
        if decoder:
            self.cross_attention = CrossAttention(*sizes)
            self.cross_attention_norm = _norm(config)
        self.feed_forward = FeedForward(config)
        self.feed_forward_norm = _norm(config)

    def forward(self, hidden: Tensor, attend: Attend, memory: Memory | None) -> Tensor:
        hidden = self._residual(hidden, self.self_attention_norm, self.self_attention, attend)
        if memory is not None:
            hidden = self._residual(hidden, self.cross_attention_norm, self.cross_attention, memory)
        return self._residual(hidden, self.feed_forward_norm, self.feed_forward)

    def _residual(self, hidden: Tensor, norm: nn.Module, block: nn.Module, *rest: object) -> Tensor:
        result: Tensor = (
            hidden + self.dropout(block(norm(hidden), *rest))
            if self.norm_first
            else norm(hidden + self.dropout(block(hidden, *rest)))
        )
        return result


class Stack(nn.Module):
    """An encoder or a decoder. Only the `attend` functions care how tokens are laid out."""

    def __init__(self, config: StackConfig, decoder: bool) -> None:
        super().__init__()
        self.config = config
        self.positions = _positions(config, causal=decoder)
        self.dropout = nn.Dropout(config.dropout)
        self.layers = nn.ModuleList(Layer(config, decoder) for _ in range(config.layers))
        self.norm = _norm(config) if config.norm_first else nn.Identity()

    def forward(
        self,
        embedded: Tensor,  # [..., width]
        positions: Tensor,  # [...]
        attends: Sequence[Attend],  # one for each layer, as are the memories
        memories: Sequence[Memory] = (),
    ) -> Tensor:
        hidden = self.dropout(self.positions(embedded, positions))
        for index, layer in enumerate(self.layers):
            hidden = layer(hidden, attends[index], memories[index] if memories else None)
        result: Tensor = self.norm(hidden)
        return result

    def cross_attentions(self) -> list[CrossAttention]:
        return [module for module in self.modules() if isinstance(module, CrossAttention)]


def _norm(config: StackConfig) -> nn.Module:
    if config.norm == "rms":
        return nn.RMSNorm(config.width, config.norm_epsilon)
    return nn.LayerNorm(config.width, config.norm_epsilon)


def _positions(config: StackConfig, causal: bool) -> Positions:
    match config.positions:
        case "sinusoidal":
            return SinusoidalPositions(config.max_length, config.width)
        case "learned":
            return LearnedPositions(config.max_length, config.width)
        case "relative":
            return RelativePositions(
                config.heads, config.relative_buckets, config.relative_max_distance, causal
            )
