"""A bidirectional LSTM whose states are pooled by additive attention (Yang et al. 2016)."""

from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from foveate_export.attention.additive import AdditiveAttention
from foveate_export.attention.dot_product import real_keys
from foveate_export.models.layers import make_embedding
from foveate_runtime.manifest import Record


class TextRnnSettings(Record):
    width: int = Field(default=128, gt=0, multiple_of=2)
    embedding_width: PositiveInt = 128
    dropout: float = Field(default=0.1, ge=0, lt=1)
    max_length: PositiveInt = 512


class TextRnnConfig(TextRnnSettings):
    kind: Literal["text-rnn"] = "text-rnn"
    vocabulary: PositiveInt
    classes: PositiveInt


class TextRnn(nn.Module):
    def __init__(self, config: TextRnnConfig) -> None:
        super().__init__()
        self.config = config
        self.dropout = nn.Dropout(config.dropout)
        self.embedding = make_embedding(config.vocabulary, config.embedding_width)
        # Two layers and not a packed bidirectional one, which is many times slower on a CPU.
        self.onward = nn.LSTM(config.embedding_width, config.width // 2, batch_first=True)
        self.backward = nn.LSTM(config.embedding_width, config.width // 2, batch_first=True)
        self.query = nn.Parameter(torch.zeros(config.width))
        self.attention = AdditiveAttention(config.width)
        self.output = nn.Linear(config.width, config.classes)

    def forward(self, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """As `TextTransformer.forward`."""
        embedded = self.embed(tokens)
        onward, _ = self.onward(embedded)
        backward, _ = self.backward(_reverse(embedded, lengths))
        return self.classify(torch.cat([onward, _reverse(backward, lengths)], dim=2), lengths)

    def embed(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self.dropout(self.embedding(tokens))
        return embedded

    def classify(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        query = self.query.expand(states.shape[0], 1, -1)
        weights = self.attention.weights(query, states, real_keys(lengths, states.shape[1]))[:, 0]
        return self.output(self.dropout((weights @ states)[:, 0])), weights[:, 0]


def _reverse(states: Tensor, lengths: Tensor) -> Tensor:
    """Each row back to front, with its padding still at the end."""
    length = states.shape[1]
    order = (lengths[:, None] - 1 - torch.arange(length, device=states.device)) % length
    return states.gather(1, order[:, :, None].expand_as(states))
