"""The settings of a Transformer encoder or decoder."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from foveate_runtime.manifest import Record

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]


class StackConfig(Record):
    width: PositiveInt = 512
    layers: PositiveInt = 6
    heads: PositiveInt = 8
    head_size: PositiveInt | None = None  # None: width / heads
    scaled_attention: bool = True
    # An encoder's pattern. A decoder's self-attention is dense.
    attention: Literal["dense", "window", "strided", "global_local", "linear"] = "dense"
    window: PositiveInt = 128
    stride: PositiveInt = 8
    global_tokens: PositiveInt = 4
    feed_forward_width: PositiveInt = 2048
    activation: Activation = "relu"
    gated: bool = False
    norm: Literal["layer", "rms"] = "layer"
    norm_first: bool = True
    norm_epsilon: PositiveFloat = 1e-5
    embedding_norm: bool = False  # after the positions are added, as in BERT
    layer_scale: bool = False  # a trained gain on each block's output, as in DINOv2
    bias: bool = True
    dropout: float = Field(default=0.1, ge=0, lt=1)
    positions: Literal["sinusoidal", "learned", "relative"] = "sinusoidal"
    max_length: PositiveInt = 512
    relative_buckets: int = Field(default=32, ge=4)
    relative_max_distance: PositiveInt = 128

    def model_post_init(self, _: object) -> None:
        if self.head_size is None and self.width % self.heads:
            raise ValueError(f"width {self.width} is not divisible by {self.heads} heads")
        if self.relative_max_distance <= self.relative_buckets // 2:
            raise ValueError("relative_max_distance must exceed half of relative_buckets")
        if self.attention == "linear" and self.positions == "relative":
            raise ValueError("linear attention has no scores for relative positions to bias")

    @property
    def head_width(self) -> int:
        return self.head_size or self.width // self.heads

    @property
    def attention_scale(self) -> float:
        return self.head_width**-0.5 if self.scaled_attention else 1.0
