"""Optimisers, and the schedule of their learning rate."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from foveate_export.models.classification_model import OUTPUT_LAYER
from foveate_export.training.settings import TrainingSettings

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(Optimizer):
    """Momentum whose updates are made orthogonal (Jordan et al. 2024), sized to match AdamW's.

    `torch.optim.Muon` computes in bfloat16, which most CPUs can only emulate.
    """

    def __init__(self, matrices: list[nn.Parameter], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                average = self.state[weight].setdefault("average", torch.zeros_like(weight))
                average.lerp_(weight.grad, 1 - group["momentum"])
                # A convolution's kernel counts as a matrix with a row for each output.
                update = _orthogonalize(weight.grad.lerp(average, group["momentum"]).flatten(1))
                size = group["lr"] * 0.2 * math.sqrt(max(update.shape))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=size)


def _orthogonalize(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def build_optimizers(network: nn.Module, settings: TrainingSettings) -> list[Optimizer]:
    """Muon, if chosen, takes the hidden layers' matrices. AdamW takes all else."""
    hidden, tables, vectors, quicker = [], [], [], []
    for name, parameter in network.named_parameters():
        if OUTPUT_LAYER.match(name) and settings.output_rate_factor != 1:
            quicker.append(parameter)
        elif parameter.dim() < 2:
            vectors.append(parameter)
        elif "embedding" in name or "table" in name or OUTPUT_LAYER.match(name):
            tables.append(parameter)
        else:
            hidden.append(parameter)
    muon = settings.optimizer == "muon"
    groups: list[dict[str, Any]] = [
        {"params": tables if muon else tables + hidden},
        {"params": vectors, "weight_decay": 0},
    ]
    if quicker:
        groups.append({"params": quicker, "factor": settings.output_rate_factor})
    adamw = AdamW(
        groups,
        betas=settings.betas,
        weight_decay=settings.weight_decay,
        fused=True,
    )
    return [adamw, Muon(hidden, settings.weight_decay)] if muon else [adamw]


def learning_rate(settings: TrainingSettings, step: int, total_steps: int) -> float:
    """For the step that follows `step` finished ones."""
    warmup = settings.warmup_steps
    if step < warmup:
        return settings.learning_rate * (step + 1) / warmup
    progress = (step - warmup) / max(1, total_steps - warmup)
    factors = {
        "linear": 1 - progress,
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
        "inverse_sqrt": math.sqrt(max(1, warmup) / (step + 1)),
        "constant": 1,
    }
    return settings.learning_rate * factors[settings.schedule]
