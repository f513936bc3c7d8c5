"""The `[training]` table of a recipe."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from foveate_runtime.manifest import Record


class TrainingSettings(Record):
    epochs: PositiveInt = 10
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    output_rate_factor: PositiveFloat = 1  # a new output layer has further to go than the rest
    betas: tuple[float, float] = (0.9, 0.98)
    weight_decay: NonNegativeFloat = 0.01
    schedule: Literal["linear", "cosine", "inverse_sqrt", "constant"] = "linear"
    warmup_steps: NonNegativeInt = 200
    clip_norm: PositiveFloat = 1.0
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    average_decay: float = Field(default=0.995, ge=0, lt=1)  # 0 turns weight averaging off
    # bfloat16, where the hardware has it. On a CPU it pays only for large matrices.
    mixed_precision: bool = True
    mixed_precision_on_cpu: bool = False
    seed: NonNegativeInt = 0
    checkpoint_steps: PositiveInt = 200
    validation_steps: PositiveInt = 5000  # as well as after each epoch


class TokenTraining(TrainingSettings):
    batch_tokens: PositiveInt = 2048  # over all processes


class ImageTraining(TrainingSettings):
    batch_size: PositiveInt = 128  # over all processes
    flip: bool = False  # mirror at random; wrong for digits, letters and arrows
    # Each is a fraction of the image's side.
    shift: float = Field(default=0.1, ge=0, lt=1)
    erase: float = Field(default=0, ge=0, lt=1)


class GanTraining(ImageTraining):
    """`learning_rate` is the generator's."""

    learning_rate: PositiveFloat = 2e-4
    discriminator_rate: PositiveFloat = 2e-4
    class_weight: NonNegativeFloat = 1  # of the loss on classes, beside the hinge loss
    betas: tuple[float, float] = (0.5, 0.999)
    weight_decay: NonNegativeFloat = 0
    warmup_steps: NonNegativeInt = 0
    clip_norm: PositiveFloat = 1000
    label_smoothing: Literal[0] = 0
    average_decay: float = Field(default=0.999, ge=0, lt=1)
    batch_size: PositiveInt = 64
    shift: float = Field(default=0, ge=0, lt=1)  # a generator would draw the reflected edges
