"""The RPCs of foveate.v1.InferenceService.

gRPC cancels a handler whose call is cancelled or expires, and that cancels the call's jobs.
"""

import asyncio
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, closing
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar

from google.protobuf.message import Message

from foveate_proto.v1 import inference_pb2 as pb
from foveate_proto.v1.inference_pb2_grpc import InferenceServiceServicer
from foveate_runtime import (
    Classifier,
    ClassifyOptions,
    GenerateOptions,
    Generator,
    TranslateOptions,
    Translator,
)
from foveate_runtime.documents.document import Document
from foveate_runtime.engine import Job
from foveate_runtime.generator import GeneratingJob
from foveate_server.calls import Context, reported
from foveate_server.messages import (
    classification_message,
    given,
    model_message,
    read_inputs,
    translation_message,
)
from foveate_server.metrics import Metrics
from foveate_server.repository import Repository

# Tokenising less than this costs no more than handing it to a thread.
INLINE_REQUEST_BYTES = 2048

Item = TypeVar("Item")


class InferenceService(InferenceServiceServicer):
    def __init__(self, models: Repository, metrics: Metrics) -> None:
        self._models = models
        self._metrics = metrics

    async def Translate(
        self, request: pb.TranslateRequest, context: Context
    ) -> pb.TranslateResponse:
        async with self._reported(context, "Translate", request.model):
            model = self._models.get(request.model, Translator)
            prepare = partial(_documents, model, request.texts, request.options)
            with model.running(await _prepared(request, prepare)) as jobs:
                translations = [await self._result(request.model, model, job) for job in jobs]
            return pb.TranslateResponse(translations=translations)

    # Writes instead of yielding: a cancellation would not reach a generator that is suspended.
    async def TranslateStream(  # type: ignore[override]
        self, request: pb.TranslateStreamRequest, context: Context
    ) -> None:
        async with self._reported(context, "TranslateStream", request.model):
            model = self._models.get(request.model, Translator)
            # Holds one translation at most, so a slow reader never stalls a worker.
            additions: asyncio.Queue[str | None] = asyncio.Queue()
            loop = asyncio.get_running_loop()

            def add(text: str | None) -> None:
                loop.call_soon_threadsafe(additions.put_nowait, text)

            prepare = partial(_documents, model, [request.text], request.options, add)
            with model.running(await _prepared(request, prepare)) as [job]:
                job.done.add_done_callback(lambda _: add(None))
                while text := await additions.get():
                    await context.write(pb.TranslateStreamResponse(text=text))
                translation = await self._result(request.model, model, job)
            await context.write(pb.TranslateStreamResponse(translation=translation))

    async def Classify(self, request: pb.ClassifyRequest, context: Context) -> pb.ClassifyResponse:
        async with self._reported(context, "Classify", request.model):
            model = self._models.get(request.model, Classifier)
            options = ClassifyOptions(**given(request.options))
            model.engine.require_room(len(request.inputs))  # before the event loop reads them all
            preparing = model.prepare(read_inputs(request), options)
            # A small image file can take long to decode.
            small = model.spec.input.kind == "text" and request.ByteSize() < INLINE_REQUEST_BYTES
            with model.running(list(preparing) if small else await _in_thread(preparing)) as jobs:
                for job in jobs:
                    await _finished(job)
            reading = map(model.read, jobs)
            results = await _in_thread(reading) if options.attention else list(reading)
            for result in results:
                self._metrics.record_classification(request.model, result)
            return pb.ClassifyResponse(classifications=map(classification_message, results))

    async def Generate(  # type: ignore[override]
        self, request: pb.GenerateRequest, context: Context
    ) -> None:
        async with self._reported(context, "Generate", request.model):
            model = self._models.get(request.model, Generator)

            def prepare() -> tuple[int, Iterable[GeneratingJob]]:
                latents = [each.values for each in request.latents]
                options = GenerateOptions(**given(request.options), latents=latents)
                return options.seed, model.prepare(options)

            seed, prepared = await _prepared(request, prepare)
            with closing(model.paced(prepared, model.window)) as jobs:
                for job in jobs:
                    await _finished(job)
                    images = [pb.GeneratedImage(**vars(each)) for each in model.read(job)]
                    self._metrics.record_generation(request.model, job)
                    await context.write(pb.GenerateResponse(images=images, seed=seed))

    async def ListModels(
        self, request: pb.ListModelsRequest, context: Context
    ) -> pb.ListModelsResponse:
        async with reported(context, self._metrics, "ListModels"):
            return pb.ListModelsResponse(
                models=[model_message(name, model) for name, model in self._models.items()]
            )

    def _reported(
        self, context: Context, method: str, model: str
    ) -> AbstractAsyncContextManager[None]:
        return reported(context, self._metrics, method, model if model in self._models else "")

    async def _result(self, name: str, model: Translator, job: Document) -> pb.Translation:
        await _finished(job)
        translation = model.read(job)
        self._metrics.record_translation(name, translation)
        return translation_message(translation)


def _documents(
    model: Translator,
    texts: Sequence[str],
    options: pb.TranslateOptions,
    on_text: Callable[[str], object] | None = None,
) -> list[Document]:
    return model.prepare(texts, TranslateOptions(**given(options)), on_text)


async def _finished(job: Job[Any]) -> None:
    if not job.done.done():
        await asyncio.wrap_future(job.done)


async def _prepared(request: Message, prepare: Callable[[], Item]) -> Item:
    small = request.ByteSize() < INLINE_REQUEST_BYTES
    return prepare() if small else await asyncio.to_thread(prepare)


async def _in_thread(items: Iterable[Item]) -> list[Item]:
    """Work through a lazy sequence off the event loop, and stop if the call ends."""
    ended = threading.Event()
    try:
        return await asyncio.to_thread(list, takewhile(lambda _: not ended.is_set(), items))
    finally:
        ended.set()
