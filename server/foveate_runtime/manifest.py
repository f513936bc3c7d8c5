"""The contract between export and the runtime: a bundle's `manifest.json`."""

from typing import Final, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

FORMAT_VERSION: Final = 2

Precision = Literal["fp32", "fp16", "int8"]


class Record(BaseModel):
    """Immutable and strict about its keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class State(Record):
    """What the decoder keeps for a row: `count` tensors, each [heads, positions, width].

    A fixed state has a position per source token, and is the encoder's output `name`.
    A growing state gains a position at each step.
    A replaced state has one position, which the encoder's output `name` starts and each step sets.
    """

    name: str
    kind: Literal["fixed", "growing", "replaced"]
    count: PositiveInt
    heads: PositiveInt
    width: PositiveInt

    def length(self, source_length: int, target_length: int) -> int:
        return {"fixed": source_length, "growing": target_length, "replaced": 1}[self.kind]

    @property
    def numbers(self) -> int:
        """For each position."""
        return self.count * self.heads * self.width

    @property
    def inputs(self) -> list[str]:
        return [f"{self.name}.{index}" for index in range(self.count)]

    @property
    def outputs(self) -> list[str]:
        return [f"{name}.next" for name in self.inputs]


class TextSpec(Record):
    """How text becomes tokens and back."""

    source_language: str
    target_language: str
    source_tokenizer: str
    target_tokenizer: str
    source_prefix: tuple[int, ...]
    source_suffix: tuple[int, ...]


class DecoderSpec(Record):
    """All that the decoding engine knows of an architecture."""

    vocabulary_size: PositiveInt
    start_token: int
    end_token: int
    max_source_tokens: PositiveInt
    max_target_tokens: PositiveInt
    states: tuple[State, ...]
    encode_alone: bool = False  # padding would change the encoder's rounding

    def capacity(self, state: State) -> int:
        return state.length(self.max_source_tokens, self.max_target_tokens)


class TranslationSpec(Record):
    task: Literal["translation"] = "translation"
    text: TextSpec
    decoder: DecoderSpec


class WindowSpec(Record):
    """How a text becomes windows of tokens."""

    kind: Literal["text"] = "text"
    tokenizer: str = "tokenizer.json"
    prefix: tuple[int, ...] = ()
    suffix: tuple[int, ...] = ()
    max_tokens: PositiveInt  # in a window, with its prefix and suffix


class ImageSpec(Record):
    """How an image becomes a square of pixels."""

    kind: Literal["image"] = "image"
    size: PositiveInt
    shortest_edge: PositiveInt | None  # scaled to this and cropped to `size`; None: squeezed
    resampling: Literal["bilinear", "bicubic"] = "bicubic"
    tokens: PositiveInt  # what an image counts for in a batch


class ClassificationSpec(Record):
    task: Literal["classification"] = "classification"
    input: WindowSpec | ImageSpec = Field(discriminator="kind")
    labels: tuple[str, ...]
    multi_label: bool = False  # each label has a probability of its own
    run_alone: bool = False  # padding would change the rounding


class GenerationSpec(Record):
    task: Literal["generation"] = "generation"
    image_size: PositiveInt
    latent_size: PositiveInt
    labels: tuple[str, ...]  # none if it is unconditional
    tokens: PositiveInt  # what an image counts for in a batch


ModelSpec = TranslationSpec | ClassificationSpec | GenerationSpec


class Gate(Record):
    """How closely a reduced precision followed fp32 on a sample."""

    metric: str
    score: float
    threshold: float
    sample: str
    sample_size: int
    passed: bool


class Variant(Record):
    """The model at one precision."""

    graphs: dict[str, str]  # role -> file
    weights: str
    parity_error: float
    gate: Gate | None = None


class Manifest(Record):
    format_version: Literal[1, 2] = FORMAT_VERSION
    origin: str
    model: ModelSpec = Field(discriminator="task")
    default_precision: Precision  # on the CPU
    variants: dict[Precision, Variant]
    checksums: dict[str, str]  # file -> SHA-256
