"""The Transformer encoder-decoder. T5 and Marian are configurations of it."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from foveate_export.attention.dot_product import DotProductAttention, mask, real_keys
from foveate_export.models.layers import Stack, StackConfig
from foveate_runtime.manifest import Record


class TransformerConfig(Record):
    encoder: StackConfig
    decoder: StackConfig
    source_vocabulary: PositiveInt
    target_vocabulary: PositiveInt | None = None  # None: the source's, with the same embedding
    tied_output: bool = True  # the output layer is the target embedding
    output_bias: bool = False
    embedding_scale: float = 1.0
    output_scale: float = 1.0


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.source_embedding = _embedding(config.source_vocabulary, config.encoder.width)
        self.target_embedding = (
            _embedding(config.target_vocabulary, config.decoder.width)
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
        source_positions = torch.arange(source.shape[1], device=source.device)
        target_positions = torch.arange(target.shape[1], device=target.device)
        real = real_keys(source_lengths, source.shape[1])
        earlier = target_positions <= target_positions[:, None]

        encoded = self.encoder(
            self.embed_source(source),
            source_positions,
            [_attention(self.encoder, real, source_positions)] * len(self.encoder.layers),
        )
        read_source = _attention(self.decoder, real)
        decoded = self.decoder(
            self.embed_target(target),
            target_positions,
            [_attention(self.decoder, earlier, target_positions)] * len(self.decoder.layers),
            [cross.remember(encoded, read_source) for cross in self.decoder.cross_attentions()],
        )
        return self.logits(decoded)


def _embedding(vocabulary: int, width: int) -> nn.Embedding:
    embedding = nn.Embedding(vocabulary, width)
    nn.init.normal_(embedding.weight, std=width**-0.5)
    return embedding


def _attention(
    stack: Stack, visible: Tensor, positions: Tensor | None = None
) -> DotProductAttention:
    """Dense attention for a stack. Given positions, it is self-attention, which they may bias."""
    bias = None if positions is None else stack.positions.bias(positions[None], positions)
    if bias is None:
        bias = torch.zeros((), device=visible.device)
    return DotProductAttention(
        stack.config.heads, stack.config.attention_scale, mask(bias, visible)
    )
