"""Each call, described once for both clients: what to send, and how to read the reply."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Required, TypedDict

from google.protobuf.message import Message

from foveate.results import (
    Classification,
    GeneratedImage,
    Model,
    Piece,
    Translation,
    read_classification,
    read_images,
    read_model,
    read_piece,
    read_translation,
)
from foveate_proto.v1 import inference_pb2 as pb

Content = str | bytes  # a text, or an image file


class TranslateOptions(TypedDict, total=False):
    """What is left out, or None, takes its default."""

    model: Required[str]
    timeout: float | None  # seconds; default: the client's
    beam_size: int | None
    n_best: int | None
    length_penalty: float | None
    max_tokens: int | None
    scores: bool | None
    format: str | None  # "text", "html" or "markdown"
    split_sentences: bool | None
    glossary: Mapping[str, str] | None
    prefix: str | None
    alignment: bool | None


class ClassifyOptions(TypedDict, total=False):
    model: Required[str]
    timeout: float | None
    top_k: int | None
    attention: bool | None


class GenerateOptions(TypedDict, total=False):
    model: Required[str]
    timeout: float | None
    seed: int | None
    count: int | None
    start: int | None
    label: str | int | None
    truncation: float | None
    latents: Iterable[Iterable[float]] | None
    interpolate: int | None


@dataclass(frozen=True)
class Call[Result]:
    method: str
    request: Message
    read: Callable[[Any], Result]
    timeout: float | None


def translate(
    text: str | Iterable[str], model: str, timeout: float | None = None, **options: Any
) -> Call[Translation | list[Translation]]:
    def read(reply: pb.TranslateResponse) -> Translation | list[Translation]:
        translations = [read_translation(each) for each in reply.translations]
        return translations[0] if isinstance(text, str) else translations

    texts = [text] if isinstance(text, str) else text
    request = pb.TranslateRequest(model=model, texts=texts, options=pb.TranslateOptions(**options))
    return Call("Translate", request, read, timeout)


def translate_stream(
    text: str, model: str, timeout: float | None = None, **options: Any
) -> Call[list[Piece]]:
    request = pb.TranslateStreamRequest(
        model=model, text=text, options=pb.TranslateOptions(**options)
    )
    return Call("TranslateStream", request, lambda reply: [read_piece(reply)], timeout)


def classify(
    content: Content | Iterable[Content], model: str, timeout: float | None = None, **options: Any
) -> Call[Classification | list[Classification]]:
    def read(reply: pb.ClassifyResponse) -> Classification | list[Classification]:
        results = [read_classification(each) for each in reply.classifications]
        return results[0] if isinstance(content, Content) else results

    inputs = [
        pb.ClassifyInput(text=each) if isinstance(each, str) else pb.ClassifyInput(image=each)
        for each in ([content] if isinstance(content, Content) else content)
    ]
    request = pb.ClassifyRequest(model=model, inputs=inputs, options=pb.ClassifyOptions(**options))
    return Call("Classify", request, read, timeout)


def generate(
    model: str,
    timeout: float | None = None,
    label: str | int | None = None,
    latents: Iterable[Iterable[float]] | None = None,
    **options: Any,
) -> Call[list[GeneratedImage]]:
    request = pb.GenerateRequest(
        model=model,
        options=pb.GenerateOptions(label=None if label is None else str(label), **options),
        latents=None if latents is None else [pb.Latent(values=each) for each in latents],
    )
    return Call("Generate", request, read_images, timeout)


def list_models(timeout: float | None) -> Call[list[Model]]:
    def read(reply: pb.ListModelsResponse) -> list[Model]:
        return [read_model(each) for each in reply.models]

    return Call("ListModels", pb.ListModelsRequest(), read, timeout)
