"""What calls return, and how each is read from its message."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from foveate_proto.v1 import inference_pb2 as pb


class FinishReason(StrEnum):
    END = "end"  # the model ended the text
    LENGTH = "length"  # the token limit did: the text is incomplete
    REPETITION = "repetition"  # the model was stopped in a loop: the text is incomplete


class Link(NamedTuple):
    """`text[source_start:source_end]` became `translation[target_start:target_end]`."""

    source_start: int
    source_end: int
    target_start: int
    target_end: int


@dataclass(frozen=True)
class Alternative:
    text: str
    finish_reason: FinishReason
    score: float


@dataclass(frozen=True, kw_only=True)
class Translation:
    text: str
    finish_reason: FinishReason
    score: float | None
    alternatives: tuple[Alternative, ...]
    alignment: tuple[Link, ...]  # one for each word of the translation, if asked for
    incomplete: tuple[Link, ...]  # the sentences that the model did not end itself
    sentences: int
    source_tokens: int
    target_tokens: int
    queue_seconds: float
    first_token_seconds: float
    total_seconds: float


@dataclass(frozen=True)
class Piece:
    """Text to append to a streamed translation. The last piece holds the whole result."""

    text: str
    translation: Translation | None


@dataclass(frozen=True)
class Prediction:
    label: str
    probability: float


@dataclass(frozen=True)
class Span:
    """`text[start:end]` is a word, and `weight` its share of the attention."""

    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class HeatMap:
    weights: tuple[tuple[float, ...], ...]  # rows of a grid; they add up to 1
    box: tuple[float, float, float, float]  # the grid's left, top, right and bottom, from 0 to 1
    overlay: bytes = field(repr=False)  # a JPEG of the weights over the image


@dataclass(frozen=True, kw_only=True)
class Classification:
    label: str
    probability: float
    predictions: tuple[Prediction, ...]  # the likeliest first
    windows: int
    tokens: int
    spans: tuple[Span, ...]
    heat_map: HeatMap | None
    queue_seconds: float
    total_seconds: float


@dataclass(frozen=True)
class GeneratedImage:
    png: bytes = field(repr=False)
    label: str  # "" if the model has no classes
    seed: int


@dataclass(frozen=True, kw_only=True)
class Generation:
    images: list[bytes] = field(repr=False)  # PNG files
    labels: list[str]
    seed: int


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    version: str  # "" if its folder has no versions
    task: str
    origin: str
    device: str
    precision: str
    # Of a translator.
    source_language: str
    target_language: str
    max_source_tokens: int
    max_target_tokens: int
    # Of a classifier.
    input: str  # "text" or "image"
    labels: tuple[str, ...]  # a generator has them too
    multi_label: bool
    # Of a generator.
    image_size: int
    latent_size: int


def read_translation(message: pb.Translation) -> Translation:
    return Translation(
        text=message.text,
        finish_reason=_finish_reason(message),
        score=message.score if message.HasField("score") else None,
        alternatives=tuple(
            Alternative(each.text, _finish_reason(each), each.score)
            for each in message.alternatives
        ),
        alignment=tuple(map(_read_link, message.alignment)),
        incomplete=tuple(map(_read_link, message.incomplete)),
        sentences=message.sentences,
        source_tokens=message.source_tokens,
        target_tokens=message.target_tokens,
        queue_seconds=message.queue_seconds,
        first_token_seconds=message.first_token_seconds,
        total_seconds=message.total_seconds,
    )


def _read_link(link: pb.Link) -> Link:
    return Link(link.source_start, link.source_end, link.target_start, link.target_end)


def read_piece(message: pb.TranslateStreamResponse) -> Piece:
    last = message.HasField("translation")
    return Piece(message.text, read_translation(message.translation) if last else None)


def read_classification(message: pb.Classification) -> Classification:
    predictions = tuple(Prediction(each.label, each.probability) for each in message.predictions)
    return Classification(
        label=predictions[0].label,
        probability=predictions[0].probability,
        predictions=predictions,
        windows=message.windows,
        tokens=message.tokens,
        spans=tuple(Span(each.start, each.end, each.weight) for each in message.spans),
        heat_map=_read_heat_map(message.heat_map) if message.HasField("heat_map") else None,
        queue_seconds=message.queue_seconds,
        total_seconds=message.total_seconds,
    )


def _read_heat_map(message: pb.HeatMap) -> HeatMap:
    weights, columns, box = message.weights, message.columns, message.box
    rows = tuple(tuple(weights[at : at + columns]) for at in range(0, len(weights), columns))
    return HeatMap(rows, (box.left, box.top, box.right, box.bottom), message.overlay)


def read_images(message: pb.GenerateResponse) -> list[GeneratedImage]:
    return [GeneratedImage(each.png, each.label, message.seed) for each in message.images]


def collect_images(images: list[GeneratedImage]) -> Generation:
    files, labels = [each.png for each in images], [each.label for each in images]
    return Generation(images=files, labels=labels, seed=images[0].seed)


def read_model(message: pb.Model) -> Model:
    return Model(
        name=message.name,
        version=message.version,
        task=message.WhichOneof("task") or "",
        origin=message.origin,
        device=message.device,
        precision=message.precision,
        source_language=message.translation.source_language,
        target_language=message.translation.target_language,
        max_source_tokens=message.translation.max_source_tokens,
        max_target_tokens=message.translation.max_target_tokens,
        input=message.classification.input,
        labels=(*message.classification.labels, *message.generation.labels),
        multi_label=message.classification.multi_label,
        image_size=message.generation.image_size,
        latent_size=message.generation.latent_size,
    )


def _finish_reason(message: pb.Translation | pb.Alternative) -> FinishReason:
    return FinishReason[pb.FinishReason.Name(message.finish_reason).removeprefix("FINISH_REASON_")]
