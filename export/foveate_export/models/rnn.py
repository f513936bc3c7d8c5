"""The recurrent translator, with additive attention or, as a baseline, with none."""

from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from foveate_export.attention.additive import AdditiveAttention
from foveate_export.attention.dot_product import real_keys
from foveate_export.models.layers import make_embedding
from foveate_runtime.manifest import Record


class RnnSettings(Record):
    kind: Literal["rnn"] = "rnn"
    width: int = Field(default=256, gt=0, multiple_of=8)
    embedding_width: PositiveInt = 128
    attention: Literal["additive", "none"] = "additive"
    dropout: float = Field(default=0.1, ge=0, lt=1)
    max_length: PositiveInt = 512


class RnnConfig(RnnSettings):
    vocabulary: PositiveInt

    @property
    def max_lengths(self) -> tuple[int, int]:
        return self.max_length, self.max_length


class RnnTranslator(nn.Module):
    """A bidirectional GRU, whose last states start a GRU decoder.

    The context joins the decoder's output (Luong et al. 2015) and not its next input, so training
    attends for all steps at once.
    """

    def __init__(self, config: RnnConfig) -> None:
        super().__init__()
        self.config = config
        width, narrow = config.width, config.embedding_width
        self.dropout = nn.Dropout(config.dropout)
        self.embedding = make_embedding(config.vocabulary, narrow)
        self.encoder = nn.GRU(narrow, width // 2, batch_first=True, bidirectional=True)
        self.bridge = nn.Linear(width, width)
        self.decoder = nn.GRUCell(narrow, width)
        self.attention = AdditiveAttention(width) if config.attention == "additive" else None
        self.combine = nn.Linear(2 * width if self.attention else width, narrow)
        self.norm = nn.LayerNorm(narrow)
        self.output = nn.Linear(narrow, config.vocabulary)
        self.output.weight = self.embedding.weight

    def embed(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self.dropout(self.embedding(tokens) * self.config.embedding_width**0.5)
        return embedded

    def first_state(self, last_states: Tensor) -> Tensor:
        # last_states: [directions, batch, width / 2] -> [batch, width]
        return torch.tanh(self.bridge(last_states.transpose(0, 1).flatten(1)))

    def logits(self, states: Tensor, context: Tensor | None) -> Tensor:
        features = states if context is None else torch.cat([states, context], dim=-1)
        logits: Tensor = self.output(self.norm(self.combine(self.dropout(features)).tanh()))
        return logits

    def forward(self, source: Tensor, source_lengths: Tensor, target: Tensor) -> Tensor:
        """As `Transformer.forward`."""
        packed, last_states = self.encoder(
            pack_padded_sequence(
                self.embed(source), source_lengths.cpu(), batch_first=True, enforce_sorted=False
            )
        )
        state, steps = self.first_state(last_states), []
        for embedded in self.embed(target).unbind(1):
            state = self.decoder(embedded, state)
            steps.append(state)
        states = torch.stack(steps, dim=1)  # [batch, target length, width]
        if self.attention is None:
            return self.logits(states, None)
        memory, _ = pad_packed_sequence(packed, batch_first=True, total_length=source.shape[1])
        real = real_keys(source_lengths, source.shape[1])
        return self.logits(states, self.attention(states, memory, real))
