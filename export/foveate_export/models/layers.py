"""The Transformer layer, and a stack of them."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor, nn
from torch.nn import functional

from foveate_export.attention.dot_product import Scope, dense_attention
from foveate_export.attention.global_local import global_local_attention
from foveate_export.attention.linear import LinearAttention
from foveate_export.attention.multi_head import Attend, CrossAttention, Memory, SelfAttention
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


class Layer(nn.Module):
    """Self-attention, cross-attention in a decoder, then feed-forward: each on a residual path."""

    def __init__(self, config: StackConfig, decoder: bool) -> None:
        super().__init__()
        sizes = (config.width, config.heads, config.head_width, config.bias)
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
