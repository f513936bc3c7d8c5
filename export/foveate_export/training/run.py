"""A training run's folder. Whenever the process dies, each file is whole."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_model
from torch import nn

from foveate_export.models.storage import WEIGHTS_FILE
from foveate_export.training.team import Team
from foveate_runtime.manifest import Record

FORMAT_VERSION = 1
SETTINGS_FILE = "settings.json"
CHECKPOINT_FILE = "checkpoint.pt"

# What may differ when a run is resumed.
ADJUSTABLE = {"data.path", "data.where", "training.epochs", "training.checkpoint_steps"}

Settings = dict[str, dict[str, Any]]


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = folder.resolve().name

    @property
    def exists(self) -> bool:
        return (self.folder / SETTINGS_FILE).is_file()

    def require_usable(self, resume: bool) -> None:
        if self.exists and not resume:
            raise ValueError(f"{self.folder} holds a run; add --resume, or choose another --out")
        if not self.exists and self.folder.exists() and any(self.folder.iterdir()):
            raise ValueError(f"{self.folder} is not empty; choose another --out")

    def begin(
        self, team: Team, recipe: Record, data: Iterable[bytes], fill: Callable[[Path], None]
    ) -> None:
        """Create the run with the files that `fill` writes, or check that it is the same one."""
        digest = hashlib.sha256()
        for example in data:
            digest.update(example)
        settings = recipe.model_dump(mode="json", exclude={"task"})
        settings["data"]["fingerprint"] = digest.hexdigest()[:16]
        if team.leads and not self.exists:
            self._create(settings, fill)
        team.wait()
        self._require_same(settings)

    def _create(self, settings: Settings, fill: Callable[[Path], None]) -> None:
        """The settings come last, and make the folder a run."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".new-", dir=self.folder) as scratch:
            fill(Path(scratch))
            for path in Path(scratch).iterdir():
                path.rename(self.folder / path.name)
        with self.writing(SETTINGS_FILE) as path:
            path.write_text(json.dumps(settings, indent=2), "utf-8")

    def _require_same(self, settings: Settings) -> None:
        saved = json.loads((self.folder / SETTINGS_FILE).read_bytes())
        changes = [
            f"  {table}.{key} was {was}, and is now {settings[table].get(key)}"
            for table, values in saved.items()
            for key, was in values.items()
            if settings[table].get(key) != was and f"{table}.{key}" not in ADJUSTABLE
        ]
        if changes:
            raise ValueError(f"{self.folder} was trained differently:\n" + "\n".join(changes))

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        draft = self.folder / f".{name}"
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(self.folder / name)

    def save_weights(self, network: nn.Module) -> None:
        with self.writing(WEIGHTS_FILE) as path:
            save_model(network, str(path))

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        with self.writing(CHECKPOINT_FILE) as path:
            torch.save({"format_version": FORMAT_VERSION, **state}, path)

    def load_checkpoint(self) -> dict[str, Any] | None:
        path = self.folder / CHECKPOINT_FILE
        if not path.exists():
            return None
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        if state["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{path} was written by a later release; upgrade Foveate")
        return state
