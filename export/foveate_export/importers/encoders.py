"""What the importers of BERT, ViT and their kin share."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from torch import Tensor

from foveate_export.importers.checkpoint import Checkpoint
from foveate_export.importers.weights import Names

LAYER = "encoder.stack.layers.{}"
CLASSIFIES = re.compile(r"For(Sequence|Image)Classification$")


class NewTask(NamedTuple):
    """For fine-tuning: the checkpoint's head gives way to an untrained one on the first token."""

    labels: tuple[str, ...]
    image_size: int | None = None


class Head(NamedTuple):
    labels: tuple[str, ...]
    multi_label: bool = False


class LayerNames(NamedTuple):
    """A layer's parts in a checkpoint. `layer` holds {} for its number."""

    layer: str
    query_key_value: tuple[str, str, str]
    attention_output: str
    attention_norm: str
    expand: str
    contract: str
    feed_forward_norm: str

    def table(self) -> dict[str, list[str]]:
        parts = {
            "self_attention.query_key_value": self.query_key_value,
            "self_attention.output": (self.attention_output,),
            "self_attention_path.norm": (self.attention_norm,),
            "feed_forward.expand": (self.expand,),
            "feed_forward.contract": (self.contract,),
            "feed_forward_path.norm": (self.feed_forward_norm,),
        }
        return {
            f"{LAYER}.{ours}": [f"{self.layer}.{each}" for each in theirs]
            for ours, theirs in parts.items()
        }


def read_head(checkpoint: Checkpoint, task: NewTask | None) -> Head:
    if task:
        return Head(task.labels)
    config = checkpoint.config
    if not any(map(CLASSIFIES.search, config.get("architectures") or ())):
        raise ValueError(
            f"{checkpoint.name} has no head that classifies a whole text or image; "
            "give it one with foveate train fine-tune-text or fine-tune-image"
        )
    # transformers leaves its default of two labels out of the file.
    names = config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
    multi_label = config.get("problem_type") == "multi_label_classification"
    if config.get("problem_type") == "regression" or (len(names) == 1 and not multi_label):
        raise ValueError(f"{checkpoint.name} predicts a number, not a class")
    return Head(tuple(str(names[key]) for key in sorted(names, key=int)), multi_label)


def encoder_weights(checkpoint: Checkpoint) -> dict[str, Tensor]:
    """Under the same names whether or not the encoder was saved inside a model with a head."""
    prefix = f"{checkpoint.config['model_type']}."
    return {
        name.removeprefix(prefix)
        .replace("LayerNorm.gamma", "LayerNorm.weight")
        .replace("LayerNorm.beta", "LayerNorm.bias"): tensor.float()
        for name, tensor in checkpoint.weights().items()
    }


def head_names(head: Mapping[str, str], task: NewTask | None) -> Names:
    """A new output layer starts at zero: a random one would first push the features about."""
    return {"encoder.output": []} if task else {f"encoder.{k}": [v] for k, v in head.items()}
