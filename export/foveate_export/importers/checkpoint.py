"""The files of a Hugging Face checkpoint, in a folder or on the hub."""

import json
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, NamedTuple

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, HFValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from foveate_export.models.stack_config import Activation

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")

ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "silu",
    "swish": "silu",
}


class Direction(NamedTuple):
    """What the user said about the languages."""

    source: str | None
    target: str | None
    prompt: str | None


class Settings(dict[str, Any]):
    """A JSON file's object, which names the file when a key is missing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            super().__init__(json.loads(path.read_bytes()))
        except ValueError as error:
            raise ValueError(f"{path} is not valid JSON: {error}") from error

    def __missing__(self, key: str) -> Any:
        raise ValueError(f"{self.path} has no {key!r}")


class Checkpoint:
    """Downloads only the files that are asked for."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._is_folder = Path(location).is_dir()
        self.name = Path(location).resolve().name if self._is_folder else location
        try:
            config = self._fetch("config.json")
        except (OSError, EntryNotFoundError, HFValidationError) as error:
            raise ValueError(
                f"{location} is neither a folder nor a hub model that can be downloaded: {error}"
            ) from error
        self.config = Settings(config if config.is_file() else self.require("config.json"))

    def find(self, name: str) -> Path | None:
        try:
            path = self._fetch(name)
        except EntryNotFoundError:
            return None
        return path if path.is_file() else None

    def require(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise ValueError(f"{self._location} has no {name}")

    def tokenizer(self) -> Tokenizer | None:
        path = self.find("tokenizer.json")
        if path is None:
            return None
        tokenizer: Tokenizer = Tokenizer.from_file(str(path))
        # A fine-tuning script's settings are saved with the tokenizer, and would cut texts.
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def weights(self) -> dict[str, Tensor]:
        for name in WEIGHT_FILES:
            if whole := self.find(name):
                return _load(whole)
            if index := self.find(f"{name}.index.json"):
                shards = sorted(set(Settings(index)["weight_map"].values()))
                return {k: v for shard in shards for k, v in _load(self.require(shard)).items()}
        raise ValueError(f"{self._location} has neither {' nor '.join(WEIGHT_FILES)}")

    def _fetch(self, name: str) -> Path:
        if self._is_folder:
            return Path(self._location, name)
        return Path(hf_hub_download(self._location, name))


def activation(name: str) -> Activation:
    if name not in ACTIVATIONS:
        raise ValueError(f"the activation {name!r} is not one of {', '.join(ACTIVATIONS)}")
    return ACTIVATIONS[name]


def _load(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (SafetensorError, UnpicklingError, RuntimeError, EOFError) as error:
        raise ValueError(f"{path} is damaged, or holds more than tensors") from error
