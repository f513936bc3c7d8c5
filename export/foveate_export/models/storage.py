"""The two files that hold any of Foveate's own models."""

import json
from pathlib import Path
from typing import Any

from safetensors.torch import load_model, save_model
from torch import nn

from foveate_runtime.manifest import Record

FORMAT_VERSION = 1
DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"


def save_network(network: nn.Module, description: Record, folder: Path) -> None:
    save_description(description, folder)
    save_model(network, str(folder / WEIGHTS_FILE))


def save_description(description: Record, folder: Path) -> None:
    (folder / DESCRIPTION_FILE).write_text(description.model_dump_json(indent=2) + "\n", "utf-8")


def load_description(folder: Path) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads((folder / DESCRIPTION_FILE).read_bytes())
    if fields["format_version"] > FORMAT_VERSION:
        raise ValueError(f"{folder} was written by a later release; upgrade Foveate")
    return fields


def load_weights[AnyNetwork: nn.Module](network: AnyNetwork, folder: Path) -> AnyNetwork:
    load_model(network, folder / WEIGHTS_FILE)
    return network.eval()
