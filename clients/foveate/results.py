"""What calls return, and how each is read from its message."""

from dataclasses import dataclass
from enum import StrEnum

from foveate_proto.v1 import inference_pb2 as pb


class FinishReason(StrEnum):
    END = "end"  # the model ended the text
    LENGTH = "length"  # the token limit did: the text is incomplete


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


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str
    task: str
    origin: str
    device: str
    precision: str
    source_language: str
    target_language: str
    max_source_tokens: int
    max_target_tokens: int


def read_translation(message: pb.Translation) -> Translation:
    return Translation(
        text=message.text,
        finish_reason=_finish_reason(message),
        score=message.score if message.HasField("score") else None,
        alternatives=tuple(
            Alternative(each.text, _finish_reason(each), each.score)
            for each in message.alternatives
        ),
        source_tokens=message.source_tokens,
        target_tokens=message.target_tokens,
        queue_seconds=message.queue_seconds,
        first_token_seconds=message.first_token_seconds,
        total_seconds=message.total_seconds,
    )


def read_piece(message: pb.TranslateStreamResponse) -> Piece:
    last = message.HasField("translation")
    return Piece(message.text, read_translation(message.translation) if last else None)


def read_model(message: pb.Model) -> Model:
    return Model(
        name=message.name,
        task=message.WhichOneof("task") or "",
        origin=message.origin,
        device=message.device,
        precision=message.precision,
        source_language=message.translation.source_language,
        target_language=message.translation.target_language,
        max_source_tokens=message.translation.max_source_tokens,
        max_target_tokens=message.translation.max_target_tokens,
    )


def _finish_reason(message: pb.Translation | pb.Alternative) -> FinishReason:
    return FinishReason[pb.FinishReason.Name(message.finish_reason).removeprefix("FINISH_REASON_")]
