"""The Transformer layer, and a stack of them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from foveate_export.attention.dot_product import Scope, dense_attention
from foveate_export.attention.global_local import global_local_attention
from foveate_export.attention.linear import LinearAttention
from foveate_export.attention.multi_head import Attend, CrossAttention, Memory, SelfAttention
from foveate_export.attention.pooling import Reader
from foveate_export.attention.positions import (
    LearnedPositions,
    Positions,
    RelativePositions,
    SinusoidalPositions,
)
from foveate_export.attention.strided import strided_attention
from foveate_export.attention.window import window_attention
from foveate_export.models.stack_config import Activation, StackConfig

ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}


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


class Residual(nn.Module):
    """The path around a block, normalised before the block or after the sum."""

    def __init__(self, config: StackConfig) -> None:
        super().__init__()
        self.norm_first = config.norm_first
        self.norm = _norm(config)
        self.dropout = nn.Dropout(config.dropout)
        self.gain = nn.Parameter(torch.ones(config.width)) if config.layer_scale else None

    def forward(self, hidden: Tensor, block: nn.Module, *rest: object) -> Tensor:
        return self.join(hidden, block(self.branch(hidden), *rest))

    def branch(self, hidden: Tensor) -> Tensor:
        result: Tensor = self.norm(hidden) if self.norm_first else hidden
        return result

    def join(self, hidden: Tensor, update: Tensor) -> Tensor:
        hidden = hidden + self.dropout(update if self.gain is None else update * self.gain)
        result: Tensor = hidden if self.norm_first else self.norm(hidden)
        return result


class Layer(nn.Module):
    """Self-attention, cross-attention in a decoder, then feed-forward: each on a residual path."""

    def __init__(self, config: StackConfig, decoder: bool) -> None:
        super().__init__()
        sizes = (config.width, config.heads, config.head_width, config.bias)
        self.self_attention = SelfAttention(*sizes)
        self.self_attention_path = Residual(config)
        if decoder:
            self.cross_attention = CrossAttention(*sizes)
            self.cross_attention_path = Residual(config)
        self.feed_forward = FeedForward(config)
        self.feed_forward_path = Residual(config)

    def forward(self, hidden: Tensor, attend: Attend, memory: Memory | None) -> Tensor:
        hidden = self.self_attention_path(hidden, self.self_attention, attend)
        if memory is not None:
            hidden = self.cross_attention_path(hidden, self.cross_attention, memory)
        result: Tensor = self.feed_forward_path(hidden, self.feed_forward)
        return result

    def first_token(self, hidden: Tensor, read: Reader, scale: float) -> tuple[Tensor, Tensor]:
        """As `SelfAttention.first_token`, for the whole layer."""
        path = self.self_attention_path
        update, weights = self.self_attention.first_token(path.branch(hidden), read, scale)
        return self.feed_forward_path(path.join(hidden[:, 0], update), self.feed_forward), weights


class Stack(nn.Module):
    """An encoder or a decoder. Only the `attend` functions care how tokens are laid out."""

    def __init__(self, config: StackConfig, decoder: bool) -> None:
        super().__init__()
        self.config = config
        self.positions = _positions(config, causal=decoder)
        self.embedding_norm = _norm(config) if config.embedding_norm else nn.Identity()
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
        result: Tensor = self.norm(self.first_layers(embedded, positions, attends, memories))
        return result

    def first_layers(
        self,
        embedded: Tensor,
        positions: Tensor,
        attends: Sequence[Attend],
        memories: Sequence[Memory] = (),
    ) -> Tensor:
        """As many layers as there are `attends`."""
        hidden: Tensor = self.dropout(self.embedding_norm(self.positions(embedded, positions)))
        for index, attend in enumerate(attends):
            hidden = self.layers[index](hidden, attend, memories[index] if memories else None)
        return hidden

    @property
    def last_layer(self) -> Layer:
        return cast(Layer, self.layers[-1])

    def scope(self, lengths: Tensor, length: int) -> Scope:
        config = self.config
        return Scope(config.heads, config.attention_scale, lengths, length, self.positions)

    def pattern(self, lengths: Tensor, length: int) -> Attend:
        """An encoder's self-attention over a padded batch."""
        config, scope = self.config, self.scope(lengths, length)
        match config.attention:
            case "dense":
                return dense_attention(scope)
            case "window":
                return window_attention(scope, config.window)
            case "strided":
                return strided_attention(scope, config.stride)
            case "global_local":
                return global_local_attention(scope, config.window, config.global_tokens)
            case "linear":
                return LinearAttention(scope)

    def cross_attentions(self) -> list[CrossAttention]:
        return [module for module in self.modules() if isinstance(module, CrossAttention)]


def make_embedding(vocabulary: int, width: int) -> nn.Embedding:
    """Small enough to serve as the output layer too: N(0, 1) would start with huge logits."""
    embedding = nn.Embedding(vocabulary, width)
    nn.init.normal_(embedding.weight, std=width**-0.5)
    return embedding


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
