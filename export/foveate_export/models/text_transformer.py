"""Self-attention with pooling, for texts. BERT, DistilBERT and RoBERTa are configurations of it."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from foveate_export.attention.pooling import Reader
from foveate_export.models.pooled_encoder import Layout, PooledEncoder, PooledEncoderConfig


class TextTransformerConfig(PooledEncoderConfig):
    kind: Literal["text-transformer"] = "text-transformer"
    vocabulary: PositiveInt
    embedding_scale: float = 1.0
    token_dropout: float = 0.0


class TextTransformer(nn.Module):
    def __init__(self, config: TextTransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(config.vocabulary, config.stack.width)
        # Near zero, so that a word which training rarely meets says little.
        nn.init.normal_(self.embedding.weight, std=0.01)
        self.encoder = PooledEncoder(config)

    def forward(self, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """tokens [batch, length], padded on the right -> scores, and attention [batch, length]."""
        length = tokens.shape[1]
        attend = self.encoder.stack.pattern(lengths, length)
        positions = torch.arange(length, device=tokens.device)
        return self.classify(tokens, Layout(positions, attend, Reader(lengths)))

    def classify(self, tokens: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        embedded = self.embedding(tokens) * self.config.embedding_scale
        if self.training and self.config.token_dropout:
            kept = torch.rand(tokens.shape, device=tokens.device) >= self.config.token_dropout
            embedded = embedded * kept[..., None]
        result: tuple[Tensor, Tensor] = self.encoder(embedded, layout)
        return result
