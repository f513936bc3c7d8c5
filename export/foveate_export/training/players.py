"""A network that learns, with its optimisers. A GAN has two; any other task has one."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from foveate_export.training.optimizers import build_optimizers, learning_rate
from foveate_export.training.settings import TrainingSettings
from foveate_export.training.team import Team


@dataclass(frozen=True)
class Move:
    loss: float
    gradient_norm: float
    rate: float


class Player:
    def __init__(
        self,
        network: nn.Module,
        settings: TrainingSettings,
        team: Team,
        name: str = "training",  # of its curves
    ) -> None:
        self.network, self.name = network.to(team.device).train(), name
        self._settings, self._team = settings, team
        self._parameters = list(network.parameters())
        self._optimizers = build_optimizers(network, settings)

    def move(self, share: tuple[Tensor, int] | None, step: int, total_steps: int) -> Move:
        """Descend the team's mean loss. `share`: this process's summed loss and its count."""
        self.network.zero_grad()
        totals = torch.zeros(2, device=self._team.device)
        if share:
            loss, count = share
            torch.autograd.backward(loss, inputs=self._parameters)
            totals[0], totals[1] = loss.detach(), count
        gradients = [_gradient(parameter) for parameter in self._parameters]
        self._team.add_up([totals, *gradients])
        total_loss, predictions = totals.tolist()
        for gradient in gradients:
            gradient /= predictions

        norm = float(nn.utils.clip_grad_norm_(self._parameters, self._settings.clip_norm))
        rate = learning_rate(self._settings, step, total_steps)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group.get("factor", 1)
            optimizer.step()
        return Move(total_loss / predictions, norm, rate)

    def state(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)


def _gradient(parameter: nn.Parameter) -> Tensor:
    """Zero for a parameter that this process's share of the batch did not reach."""
    if parameter.grad is None:
        parameter.grad = torch.zeros_like(parameter)
    return parameter.grad
