"""Each kind of model's tensors, and the call of Foveate's own API that they stand for."""

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from foveate_proto.v1 import inference_pb2 as pb
from foveate_runtime import InvalidInput
from foveate_runtime.manifest import ClassificationSpec, ModelSpec, TranslationSpec
from foveate_server.calls import Context
from foveate_server.open_inference.tensors import Array, Signature
from foveate_server.pipelines import Pipelines

MOST_IMAGES = 1024  # in one reply


class Request(NamedTuple):
    model: str
    inputs: Mapping[str, Array]
    parameters: dict[str, Any]
    context: Context


class Adapter(NamedTuple):
    inputs: tuple[Signature, ...]
    outputs: tuple[Signature, ...]
    run: Callable[[Pipelines, Request], Awaitable[dict[str, Any]]]


def adapter_for(spec: ModelSpec) -> Adapter:
    def strings(*names: str) -> tuple[Signature, ...]:
        return tuple(Signature(name, "BYTES", (-1,)) for name in names)

    if isinstance(spec, TranslationSpec):
        return Adapter(strings("text"), strings("translation", "finish_reason"), _translate)
    if isinstance(spec, ClassificationSpec):
        outputs = (
            Signature("labels", "BYTES", (-1, -1)),
            Signature("probabilities", "FP32", (-1, -1)),
        )
        return Adapter(strings(spec.input.kind), outputs, _classify)
    inputs = (
        Signature("seed", "INT64", (1,), optional=True),
        Signature("count", "INT32", (1,), optional=True),
        Signature("label", "BYTES", (1,), optional=True),
        Signature("latents", "FP32", (-1, spec.latent_size), optional=True),
    )
    return Adapter(
        inputs, (*strings("images", "labels"), Signature("seed", "INT64", (1,))), _generate
    )


async def _translate(pipelines: Pipelines, request: Request) -> dict[str, Any]:
    with _as_invalid_input():
        options = request.parameters
        options |= {"glossary": json.loads(options["glossary"])} if "glossary" in options else {}
        ours = pb.TranslateRequest(
            model=request.model,
            texts=request.inputs["text"].flat,
            options=pb.TranslateOptions(**options),
        )
    results = (await pipelines.translate(ours, request.context)).translations
    reasons = (pb.FinishReason.Name(each.finish_reason) for each in results)
    return {
        "translation": [each.text for each in results],
        "finish_reason": [name.removeprefix("FINISH_REASON_").lower() for name in reasons],
    }


async def _classify(pipelines: Pipelines, request: Request) -> dict[str, Any]:
    [(kind, contents)] = request.inputs.items()
    with _as_invalid_input():
        inputs = [pb.ClassifyInput(**{kind: each}) for each in contents.flat]
        options = pb.ClassifyOptions(**request.parameters)
    ours = pb.ClassifyRequest(model=request.model, inputs=inputs, options=options)
    results = (await pipelines.classify(ours, request.context)).classifications
    return {
        "labels": [[each.label for each in result.predictions] for result in results],
        "probabilities": [[each.probability for each in result.predictions] for result in results],
    }


async def _generate(pipelines: Pipelines, request: Request) -> dict[str, Any]:
    inputs = dict(request.inputs)
    with _as_invalid_input():
        latents = [pb.Latent(values=each) for each in inputs.pop("latents", ())[: MOST_IMAGES + 1]]
        given = request.parameters | {name: each.item() for name, each in inputs.items()}
        given |= {"label": str(given["label"])} if isinstance(given.get("label"), int) else {}
        options = pb.GenerateOptions(**given)
    count = max(options.count, len(latents))
    if count + (count - 1) * options.interpolate > MOST_IMAGES:
        raise InvalidInput(f"over this protocol, count must be from 1 to {MOST_IMAGES}")
    reply = pb.GenerateResponse()

    async def collect(part: pb.GenerateResponse) -> None:
        reply.MergeFrom(part)

    ours = pb.GenerateRequest(model=request.model, options=options, latents=latents)
    await pipelines.generate(ours, request.context, collect)
    images, labels = [each.png for each in reply.images], [each.label for each in reply.images]
    return {"images": images, "labels": labels, "seed": [reply.seed]}


@contextmanager
def _as_invalid_input() -> Iterator[None]:
    """Protobuf checks the parameters' names and types, and that text is UTF-8."""
    try:
        yield
    except (TypeError, ValueError, AttributeError) as error:
        raise InvalidInput(f"a parameter or an input is wrong: {error}") from error
