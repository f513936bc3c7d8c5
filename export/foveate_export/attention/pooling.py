"""Attention that sums a sequence up: a few probes score the states, and average them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from foveate_export.attention.dot_product import mask, real_keys


@dataclass(frozen=True)
class Reader:
    """The states are both keys and values, and all probes share them."""

    lengths: Tensor | None = None  # None: there is no padding

    def __call__(self, probes: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """[batch, probes, width] and [batch, length, width] -> averages, and their weights."""
        weights = self.weights(probes, states)
        return weights @ states, weights

    def weights(self, probes: Tensor, states: Tensor) -> Tensor:
        scores = probes @ states.transpose(1, 2)  # [batch, probes, length]
        if self.lengths is not None:
            scores = mask(scores, real_keys(self.lengths, states.shape[1]).squeeze(1))
        return scores.softmax(-1)


class AttentionPooling(nn.Module):
    """One learned probe. It starts at zero, where pooling is a plain mean."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.zeros(width))

    def forward(self, states: Tensor, read: Reader) -> tuple[Tensor, Tensor]:
        """[batch, length, width] -> [batch, width], and the weights [batch, length]."""
        pooled, weights = read(self.probe.expand(states.shape[0], 1, -1), states)
        return pooled.squeeze(1), weights.squeeze(1)
