"""What is measured of a translator, with the reference translations fed to its decoder."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from foveate_export.data.batches import IGNORED, Batch, Examples
from foveate_export.data.bucketing import Indices
from foveate_export.inspection.recording import recording

BATCH_TOKENS = 1024
PROBED_BATCHES = 3  # for attention and gradients, which cost more than accuracy


@dataclass(frozen=True)
class Measures:
    loss: float
    # One entry for each example.
    source_lengths: NDArray[np.int64]
    predicted: NDArray[np.int64]
    correct: NDArray[np.int64]
    # Of each cross-attention head, [layers, heads], from 0 (one position) to 1 (all alike).
    entropy: Tensor  # of one step's weights
    coverage: Tensor  # the entropy of the weights summed over a sentence's steps
    gradient_norms: dict[str, float]  # by layer

    def accuracy(self, examples: Indices | slice = slice(None)) -> float:
        """The share of reference tokens that the model ranks first."""
        return float(self.correct[examples].sum() / self.predicted[examples].sum())


def summed_loss(logits: Tensor, batch: Batch, label_smoothing: float = 0) -> Tensor:
    return functional.cross_entropy(
        logits.flatten(0, 1),
        batch.labels.flatten(),
        reduction="sum",
        label_smoothing=label_smoothing,
    )


def measure(network: nn.Module, examples: Examples) -> Measures:
    device = next(network.parameters()).device
    batches = examples.batches(BATCH_TOKENS)
    loss, correct = 0.0, np.zeros(len(examples), np.int64)
    with torch.no_grad():
        for indices in batches:
            batch = examples.batch(indices, device)
            logits = network(*batch.inputs)
            loss += float(summed_loss(logits, batch))
            correct[indices] = (logits.argmax(-1) == batch.labels).sum(1).cpu().numpy()

    probed = [examples.batch(indices, device) for indices in batches[:PROBED_BATCHES]]
    entropy, coverage = torch.cat([_entropies(network, batch) for batch in probed], 1).mean(1)
    return Measures(
        loss=loss / int(examples.target_lengths.sum()),
        source_lengths=examples.source_lengths,
        predicted=examples.target_lengths,
        correct=correct,
        entropy=entropy,
        coverage=coverage,
        gradient_norms=_gradient_norms(network, probed[0]),
    )


def _entropies(network: nn.Module, batch: Batch) -> Tensor:
    """[2, batch, layers, heads]: each sentence's entropy and coverage."""
    with torch.no_grad(), recording(network, "cross") as layers:
        network(*batch.inputs)
    if not layers:
        return torch.empty(2, len(batch.source), 0, 0)
    weights = torch.stack(layers, dim=1)  # [batch, layers, heads, steps, keys]
    real = (batch.labels != IGNORED)[:, None, None]
    share = real / real.sum(-1, keepdim=True)
    entropy = (torch.special.entr(weights).sum(-1) * share).sum(-1)
    coverage = torch.special.entr((weights * share[..., None]).sum(-2)).sum(-1)
    return (torch.stack([entropy, coverage]) / batch.source_lengths.log()[:, None, None]).cpu()


def _gradient_norms(network: nn.Module, batch: Batch) -> dict[str, float]:
    names, parameters = zip(*network.named_parameters(), strict=True)
    # cuDNN differentiates a recurrent layer only in training mode.
    with torch.backends.cudnn.flags(enabled=False):
        loss = summed_loss(network(*batch.inputs), batch) / (batch.labels != IGNORED).sum()
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
    squares: defaultdict[str, float] = defaultdict(float)
    for name, gradient in zip(names, gradients, strict=True):
        if layer := re.match(r"(en|de)coder(\.layers\.\d+|(?=\.weight_))", name):
            squares[layer[0]] += float(gradient.square().sum())
    return {layer: square**0.5 for layer, square in squares.items()}
