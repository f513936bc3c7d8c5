"""The training loop. It knows a task only by its batches, its loss and its validation."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from foveate_export.data.bucketing import Indices
from foveate_export.inspection.diagnoses import Diagnosis
from foveate_export.training.curves import History, draw_curves
from foveate_export.training.optimizers import build_optimizers, learning_rate
from foveate_export.training.run import Run
from foveate_export.training.settings import TrainingSettings
from foveate_export.training.team import Team

LOG_STEPS = 10


@dataclass(frozen=True)
class Validation:
    loss: float
    accuracy: float  # decides which weights are kept
    diagnoses: list[Diagnosis]


class Task(Protocol):
    def batches(self, epoch: int) -> list[Indices]:
        """The same for the same epoch, and equally many in every epoch."""

    def loss(self, network: nn.Module, examples: Indices) -> tuple[Tensor, int]:
        """The summed loss, and the number of predictions that it is summed over."""

    def validate(self, network: nn.Module) -> Validation: ...


class Trainer:
    """A step depends only on the weights, the optimisers and its number, so resuming is exact."""

    def __init__(
        self, network: nn.Module, task: Task, settings: TrainingSettings, run: Run, team: Team
    ) -> None:
        self._network = network.to(team.device).train()
        self._task, self._settings, self._run, self._team = task, settings, run, team
        self._average = AveragedModel(network, avg_fn=self._blend).eval()
        self._optimizers = build_optimizers(network, settings)
        self._steps_per_epoch = len(task.batches(0))
        self.total_steps = self._steps_per_epoch * settings.epochs
        self.step = 0
        self.history: History = {}
        self._logs: SummaryWriter | None = None
        self._reported: set[str] = set()
        if state := run.load_checkpoint():
            self._restore(state)

    def train(self, deadline: float = math.inf) -> None:
        """Until the last epoch ends, or `time.monotonic()` passes the deadline."""
        settings, leads = self._settings, self._team.leads
        if leads:  # events past the checkpoint are about to be repeated
            self._logs = SummaryWriter(self._run.folder / "tensorboard", purge_step=self.step + 1)
        bar = tqdm(
            initial=self.step, total=self.total_steps, unit="step", disable=None if leads else True
        )
        with bar, closing(self._logs) if self._logs else nullcontext():
            for examples in self._remaining_batches():
                loss, late = self._take_step(examples, late=time.monotonic() > deadline)
                bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
                bar.update()
                due = not (
                    self.step % self._steps_per_epoch and self.step % settings.validation_steps
                )
                if leads and (due or late):
                    self._validate(last=late or self.step == self.total_steps)
                if leads and (due or late or self.step % settings.checkpoint_steps == 0):
                    self._run.save_checkpoint(self._state())
                if late:
                    break

    def _remaining_batches(self) -> Iterator[Indices]:
        first_epoch, done = divmod(self.step, self._steps_per_epoch)
        for epoch in range(first_epoch, self._settings.epochs):
            yield from self._task.batches(epoch)[done if epoch == first_epoch else 0 :]

    def _take_step(self, examples: Indices, late: bool) -> tuple[float, bool]:
        """Returns the mean loss, and whether any process of the team is out of time."""
        settings, team = self._settings, self._team
        seeds = np.random.SeedSequence([settings.seed, self.step, team.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        self._network.zero_grad()
        totals = torch.tensor([0.0, 0.0, late], device=team.device)
        if len(share := examples[team.rank :: team.size]):
            with torch.autocast(team.device.type, torch.bfloat16, self._uses_bfloat16()):
                loss, count = self._task.loss(self._network, share)
            torch.autograd.backward(loss)
            totals[0], totals[1] = loss.detach(), count
        parameters = list(self._network.parameters())
        gradients = [_gradient(parameter) for parameter in parameters]
        team.add_up([totals, *gradients])
        total_loss, predictions, anyone_late = totals.tolist()
        for gradient in gradients:
            gradient /= predictions

        norm = float(nn.utils.clip_grad_norm_(parameters, settings.clip_norm))
        if not math.isfinite(norm):
            raise ValueError(
                f"training diverged at step {self.step + 1}; lower training.learning_rate. "
                f"{self._run.folder} keeps the best weights so far"
            )
        rate = learning_rate(settings, self.step, self.total_steps)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group.get("factor", 1)
            optimizer.step()
        self._average.update_parameters(self._network)
        self.step += 1
        if self.step % LOG_STEPS == 0:
            self._record("training", loss=total_loss / predictions, gradient_norm=norm, rate=rate)
        return total_loss / predictions, bool(anyone_late)

    def _uses_bfloat16(self) -> bool:
        settings = self._settings
        if self._team.device.type == "cuda":
            return settings.mixed_precision and torch.cuda.is_bf16_supported(False)
        return settings.mixed_precision_on_cpu and bool(
            torch.cpu.get_capabilities().get("avx512_bf16")
        )

    def _blend(self, average: Tensor, latest: Tensor, _: Tensor | int) -> Tensor:
        # Early weights are poor, so the average starts with a short memory.
        decay = min(self._settings.average_decay, (1 + self.step) / (10 + self.step))
        return latest.lerp(average, decay)

    def _validate(self, last: bool) -> None:
        result = self._task.validate(self._average.module)
        earlier = [value for _, value in self.history.get("validation/accuracy", [])]
        best = result.accuracy >= max(earlier, default=0)
        if best:
            self._run.save_weights(self._average.module)
        self._record("validation", loss=result.loss, accuracy=result.accuracy)
        with self._run.writing("curves.png") as path:
            draw_curves(self.history, path)
        tqdm.write(
            f"epoch {self.step / self._steps_per_epoch:.4g}, step {self.step}: validation loss "
            f"{result.loss:.3f}, accuracy {result.accuracy:.1%}{', the best yet' if best else ''}"
        )
        warm = self.step > self._settings.warmup_steps
        for diagnosis in result.diagnoses:
            if last or (warm and diagnosis.shows_early and diagnosis.symptom not in self._reported):
                tqdm.write(str(diagnosis))
                self._reported.add(diagnosis.symptom)

    def _record(self, group: str, **values: float) -> None:
        for measure, value in values.items():
            self.history.setdefault(f"{group}/{measure}", []).append((self.step, value))
            if self._logs:
                self._logs.add_scalar(f"{group}/{measure}", value, self.step)

    def _state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "history": self.history,
            "network": self._network.state_dict(),
            "average": self._average.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.step, self.history = state["step"], state["history"]
        self._network.load_state_dict(state["network"])
        self._average.load_state_dict(state["average"])
        for optimizer, saved in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)


def _gradient(parameter: nn.Parameter) -> Tensor:
    """Zero for a parameter that this process's share of the batch did not reach."""
    if parameter.grad is None:
        parameter.grad = torch.zeros_like(parameter)
    return parameter.grad
