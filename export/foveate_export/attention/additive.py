"""Additive attention (Bahdanau et al. 2015): e_i = v . tanh(W [state; h_i])."""

import torch
from torch import Tensor, nn

from foveate_export.attention.dot_product import mask


class AdditiveAttention(nn.Module):
    """W is held as two halves, so that each h_i is projected once and not at every step."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)
        self.vector = nn.Parameter(torch.randn(width) * width**-0.5)

    def scores(self, states: Tensor, keys: Tensor) -> Tensor:
        """[..., keys], from states [..., width] and `self.key(memory)`, [..., keys, width]."""
        queries: Tensor = self.query(states)
        return ((queries[..., None, :] + keys).tanh() * self.vector).sum(-1)

    def weights(self, states: Tensor, memory: Tensor, real: Tensor) -> Tensor:
        """[batch, 1, queries, keys]. memory: [batch, keys, width]; real: [batch, 1, 1, keys]."""
        scores = self.scores(states, self.key(memory)[:, None])
        return mask(scores[:, None], real).softmax(-1)

    def forward(self, states: Tensor, memory: Tensor, real: Tensor) -> Tensor:
        return self.weights(states, memory, real).squeeze(1) @ memory
