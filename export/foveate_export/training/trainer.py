"""The training loop. It knows a task only by its batches, its losses and its validation."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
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
from foveate_export.training.players import Player
from foveate_export.training.run import Run
from foveate_export.training.settings import TrainingSettings
from foveate_export.training.team import Team

LOG_STEPS = 10


@dataclass(frozen=True)
class Validation:
    measures: dict[str, float]  # the weights with the best "accuracy" are kept, or else the latest
    diagnoses: list[Diagnosis]


class Task(Protocol):
    def batches(self, epoch: int) -> list[Indices]:
        """The same for the same epoch, and equally many in every epoch."""

    def losses(self, network: nn.Module, examples: Indices) -> Iterator[tuple[Tensor, int]]:
        """Summed losses, each with the number of predictions that it is summed over.

        One for each opponent, then the network's. Each player moves before the next is asked for.
        """

    def validate(self, network: nn.Module, step: int) -> Validation: ...


class Trainer:
    """A step depends only on the weights, the optimisers and its number, so resuming is exact."""

    def __init__(
        self,
        network: nn.Module,
        task: Task,
        settings: TrainingSettings,
        run: Run,
        team: Team,
        opponents: Sequence[Player] = (),
    ) -> None:
        self.network = network
        self._learner, self._opponents = Player(network, settings, team), opponents
        self._task, self._settings, self._run, self._team = task, settings, run, team
        self._average = AveragedModel(network, avg_fn=self._blend).eval()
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
                late = self._team.any(time.monotonic() > deadline)
                bar.set_postfix(loss=f"{self._take_step(examples):.3f}", refresh=False)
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

    def _take_step(self, examples: Indices) -> float:
        """Returns the network's mean loss."""
        team, network = self._team, self.network
        seeds = np.random.SeedSequence([self._settings.seed, self.step, team.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        share = examples[team.rank :: team.size]
        losses = self._task.losses(network, share)
        for player in (*self._opponents, self._learner):
            with torch.autocast(team.device.type, torch.bfloat16, self._uses_bfloat16()):
                loss = next(losses) if len(share) else None
            move = player.move(loss, self.step, self.total_steps)
            if not math.isfinite(move.gradient_norm):
                raise ValueError(
                    f"training diverged at step {self.step + 1}; lower training.learning_rate. "
                    f"{self._run.folder} keeps the best weights so far"
                )
            if (self.step + 1) % LOG_STEPS == 0:
                self._record(player.name, self.step + 1, asdict(move))
        self._average.update_parameters(network)
        self.step += 1
        return move.loss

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
        result = self._task.validate(self._average.module, self.step)
        earlier = [value for _, value in self.history.get("validation/accuracy", [])]
        accuracy = result.measures.get("accuracy")
        best = accuracy is not None and accuracy >= max(earlier, default=0)
        if best or accuracy is None:
            self._run.save_weights(self._average.module)
        self._record("validation", self.step, result.measures)
        with self._run.writing("curves.png") as path:
            draw_curves(self.history, path)
        figures = ", ".join(
            f"{name} {value:{'.1%' if name == 'accuracy' else '.3f'}}"
            for name, value in result.measures.items()
        )
        tqdm.write(
            f"epoch {self.step / self._steps_per_epoch:.4g}, step {self.step}: "
            f"validation {figures}{', the best yet' if best else ''}"
        )
        warm = self.step > self._settings.warmup_steps
        for diagnosis in result.diagnoses:
            if last or (warm and diagnosis.shows_early and diagnosis.symptom not in self._reported):
                tqdm.write(str(diagnosis))
                self._reported.add(diagnosis.symptom)

    def _record(self, group: str, step: int, measures: dict[str, float]) -> None:
        for measure, value in measures.items():
            self.history.setdefault(f"{group}/{measure}", []).append((step, value))
            if self._logs:
                self._logs.add_scalar(f"{group}/{measure}", value, step)

    def _state(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "history": self.history,
            "average": self._average.state_dict(),
            **self._learner.state(),
            **{player.name: player.state() for player in self._opponents},
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.step, self.history = state["step"], state["history"]
        self._average.load_state_dict(state["average"])
        self._learner.restore(state)
        for player in self._opponents:
            player.restore(state[player.name])
