"""The Transformer encoder-decoder. T5 and Marian are configurations of it."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from foveate_export.attention.dot_product import Scope, dense_attention
from foveate_export.models.layers import Stack, make_embedding
from foveate_export.models.stack_config import StackConfig
from foveate_runtime.manifest import Record


class TransformerConfig(Record):
    kind: Literal["transformer"] = "transformer"
    encoder: StackConfig
    decoder: StackConfig
    source_vocabulary: PositiveInt
    target_vocabulary: PositiveInt | None = None  # None: the source's, with the same embedding
    tied_output: bool = True  # the output layer is the target embedding
    output_bias: bool = False
    embedding_scale: float = 1.0
    output_scale: float = 1.0

    @property
    def max_lengths(self) -> tuple[int, int]:
        return self.encoder.max_length, self.decoder.max_length


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.source_embedding = make_embedding(config.source_vocabulary, config.encoder.width)
        self.target_embedding = (
            make_embedding(config.target_vocabulary, config.decoder.width)
            if config.target_vocabulary
            else self.source_embedding
        )
        self.encoder = Stack(config.encoder, decoder=False)
        self.decoder = Stack(config.decoder, decoder=True)
        self.output = nn.Linear(
            config.decoder.width, self.target_embedding.num_embeddings, config.output_bias
        )
        if config.tied_output:
            self.output.weight = self.target_embedding.weight

    def embed_source(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self.source_embedding(tokens)
        return embedded * self.config.embedding_scale

    def embed_target(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self.target_embedding(tokens)
        return embedded * self.config.embedding_scale

    def logits(self, decoded: Tensor) -> Tensor:
        logits: Tensor = self.output(decoded * self.config.output_scale)
        return logits

    def forward(self, source: Tensor, source_lengths: Tensor, target: Tensor) -> Tensor:
        """The logits that follow each target token: [batch, target length, vocabulary].

        source and target are [batch, length], padded on the right.
        """
        encoder, decoder = self.encoder, self.decoder
        source_length, target_length = source.shape[1], target.shape[1]
        encoded = encoder(
            self.embed_source(source),
            torch.arange(source_length, device=source.device),
            [encoder.pattern(source_lengths, source_length)] * len(encoder.layers),
        )
        # Positions bias self-attention only.
        config = decoder.config
        read_source = dense_attention(
            Scope(config.heads, config.attention_scale, source_lengths, source_length)
        )
        target_lengths = torch.full_like(source_lengths, target_length)
        read_target = dense_attention(decoder.scope(target_lengths, target_length), causal=True)
        decoded = decoder(
            self.embed_target(target),
            torch.arange(target_length, device=target.device),
            [read_target] * len(decoder.layers),
            [cross.remember(encoded, read_source) for cross in decoder.cross_attentions()],
        )
        return self.logits(decoded)
