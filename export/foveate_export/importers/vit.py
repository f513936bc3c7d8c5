"""The Vision Transformer (Dosovitskiy et al. 2021) and DINOv2 (Oquab et al. 2023)."""

import math
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional

from foveate_export.importers.checkpoint import Checkpoint, Settings, activation
from foveate_export.importers.encoders import (
    LAYER,
    LayerNames,
    NewTask,
    encoder_weights,
    head_names,
    read_head,
)
from foveate_export.importers.weights import load_renamed
from foveate_export.models.classification_model import ClassificationModel
from foveate_export.models.stack_config import StackConfig
from foveate_export.models.vision_transformer import (
    VisionTransformer,
    VisionTransformerConfig,
    token_count,
)
from foveate_runtime.manifest import ImageSpec

VIT_LAYER = LayerNames(
    layer="encoder.layer.{}",
    query_key_value=(
        "attention.attention.query",
        "attention.attention.key",
        "attention.attention.value",
    ),
    attention_output="attention.output.dense",
    attention_norm="layernorm_before",
    expand="intermediate.dense",
    contract="output.dense",
    feed_forward_norm="layernorm_after",
)
DINO_LAYER = VIT_LAYER._replace(
    attention_norm="norm1", expand="mlp.fc1", contract="mlp.fc2", feed_forward_norm="norm2"
)
PATCHES = "embeddings.patch_embeddings.projection"
RESAMPLING: dict[int, Literal["bilinear", "bicubic"]] = {2: "bilinear", 3: "bicubic"}  # Pillow's


def import_vit(checkpoint: Checkpoint, task: NewTask | None) -> ClassificationModel:
    config = checkpoint.config
    dino = config["model_type"] == "dinov2"
    head = read_head(checkpoint, task)
    processor = Settings(checkpoint.require("preprocessor_config.json"))
    spec = _image_spec(processor, config["patch_size"], task, dino)
    normalized = processor.get("do_normalize", True)
    network = VisionTransformer(
        VisionTransformerConfig(
            stack=_stack(config, spec.tokens, dino),
            classes=len(head.labels),
            pooling="first_and_mean" if dino and not task else "first",
            image_size=spec.size,
            patch_size=config["patch_size"],
            mean=processor["image_mean"] if normalized else (0, 0, 0),
            deviation=processor["image_std"] if normalized else (1, 1, 1),
        )
    )
    weights = encoder_weights(checkpoint)
    reshapes: dict[str, Callable[[Tensor], Tensor]] = {
        f"{PATCHES}.weight": lambda kernel: kernel.permute(0, 2, 3, 1).flatten(1),
        "embeddings.cls_token": torch.flatten,
        "embeddings.position_embeddings": lambda table: _regrid(table[0], spec.tokens),
    }
    weights |= {name: change(weights[name]) for name, change in reshapes.items() if name in weights}
    names = {
        "patch_embedding": [PATCHES],
        "class_token": ["embeddings.cls_token"],
        "encoder.stack.positions.table": ["embeddings.position_embeddings"],
        "encoder.stack.norm": ["layernorm"],
        f"{LAYER}.self_attention_path.gain": ["encoder.layer.{}.layer_scale1.lambda1"],
        f"{LAYER}.feed_forward_path.gain": ["encoder.layer.{}.layer_scale2.lambda1"],
        **(DINO_LAYER if dino else VIT_LAYER).table(),
        **head_names({"output": "classifier"}, task),
    }
    load_renamed(network, weights, names)
    return ClassificationModel(
        network=network.eval(),
        origin=checkpoint.name,
        reader=spec,
        labels=head.labels,
        multi_label=head.multi_label,
    )


def _stack(config: Settings, tokens: int, dino: bool) -> StackConfig:
    width = config["hidden_size"]
    return StackConfig(
        width=width,
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        feed_forward_width=width * config["mlp_ratio"] if dino else config["intermediate_size"],
        activation=activation(config["hidden_act"]),
        norm_epsilon=config["layer_norm_eps"],
        layer_scale=dino,
        dropout=config["hidden_dropout_prob"],
        positions="learned",
        max_length=tokens,
    )


def _image_spec(processor: Settings, patch: int, task: NewTask | None, dino: bool) -> ImageSpec:
    """Fine-tuning shows the whole image: a crop could cut off what the user's label is about."""
    resample = processor.get("resample", 3 if dino else 2)
    if resample not in RESAMPLING or not processor.get("do_rescale", True):
        raise ValueError(f"{processor.path} must rescale, and resample bilinearly or bicubically")
    cropped = processor.get("do_center_crop")
    size = _side(processor["crop_size" if cropped else "size"], processor)
    size = (task and task.image_size) or size
    return ImageSpec(
        size=size,
        shortest_edge=_side(processor["size"], processor) if cropped and not task else None,
        resampling=RESAMPLING[resample],
        tokens=token_count(size, patch),
    )


def _side(size: Any, processor: Settings) -> int:
    sides = {side for side in size.values() if side} if isinstance(size, dict) else {size}
    if len(sides) != 1:
        raise ValueError(f"{processor.path} must ask for square images, not {size}")
    return int(sides.pop())


def _regrid(table: Tensor, tokens: int) -> Tensor:
    """Positions [1 + side * side, width], for another number of patches."""
    was, side = math.isqrt(len(table) - 1), math.isqrt(tokens - 1)
    grid = table[1:].T.reshape(1, -1, was, was)
    grid = functional.interpolate(grid, (side, side), mode="bicubic")
    return torch.cat([table[:1], grid[0].flatten(1).T])
