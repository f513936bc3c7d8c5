"""From a request to its reply, for every protocol: admit, prepare, run and count.

gRPC cancels a handler whose call is cancelled or expires, and that cancels the call's jobs.
"""

import asyncio
import math
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing
from functools import partial
from itertools import takewhile
from typing import Any

from foveate_proto.v1 import inference_pb2 as pb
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
from foveate_runtime.generation import MAX_IMAGES
from foveate_runtime.manifest import ImageSpec
from foveate_server import costs
from foveate_server.calls import Context
from foveate_server.messages import classification_message, given, read_inputs, translation_message
from foveate_server.metrics import Metrics
from foveate_server.repository import Repository, Served

# Tokenising less than this costs no more than handing it to a thread.
INLINE_REQUEST_BYTES = 2048

type Send[Item] = Callable[[Item], Awaitable[object]]


class Pipelines:
    def __init__(self, models: Repository, metrics: Metrics) -> None:
        self._models, self._metrics = models, metrics

    async def translate(
        self, request: pb.TranslateRequest, context: Context, send_piece: Send[str] | None = None
    ) -> pb.TranslateResponse:
        """`send_piece` is for a request of one text."""
        # Holds one translation at most, so a slow reader never stalls a worker.
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        loop, size = asyncio.get_running_loop(), request.ByteSize()

        def add(piece: str | None) -> None:
            loop.call_soon_threadsafe(pieces.put_nowait, piece)

        at_once = costs.PACED_TOKENS + size / costs.BYTES_HELD_PER_TOKEN
        with (
            self._models.using(request.model, Translator) as served,
            served.admission.admitted(
                costs.translation_cost(request, size), at_once, context.time_remaining()
            ),
        ):

            def prepare() -> list[Document]:
                options = TranslateOptions(**given(request.options))
                return served.model.prepare(request.texts, options, add if send_piece else None)

            with served.model.running(await _prepared(served, size, prepare)) as documents:
                if send_piece:
                    documents[0].done.add_done_callback(lambda _: add(None))
                    while piece := await pieces.get():
                        await send_piece(piece)
                for document in documents:
                    await _finished(document)
        translations = list(map(served.model.read, documents))
        self._metrics.record_translations(request.model, translations)
        return pb.TranslateResponse(translations=map(translation_message, translations))

    async def classify(self, request: pb.ClassifyRequest, context: Context) -> pb.ClassifyResponse:
        with self._models.using(request.model, Classifier) as served:
            model, options = served.model, ClassifyOptions(**given(request.options))
            model.engine.require_room(len(request.inputs))  # before the event loop reads them all
            served.admission.require_room()
            inputs = read_inputs(request)
            tokens = costs.classification_cost(inputs, model.spec)
            with served.admission.admitted(tokens, math.inf, context.time_remaining()):
                preparing = model.prepare(inputs, options)
                small = request.ByteSize() < INLINE_REQUEST_BYTES
                if isinstance(model.spec.input, ImageSpec):  # a small file can take long to decode
                    small = tokens <= model.spec.input.tokens  # one image, of few pixels and bytes
                jobs = list(preparing) if small else await _in_thread(served, preparing)
                with model.running(jobs):
                    for job in jobs:
                        await _finished(job)
                reading = map(model.read, jobs)
                results = await _in_thread(served, reading) if options.attention else list(reading)
        self._metrics.record_classifications(request.model, results)
        return pb.ClassifyResponse(classifications=map(classification_message, results))

    async def generate(
        self, request: pb.GenerateRequest, context: Context, send: Send[pb.GenerateResponse]
    ) -> None:
        with self._models.using(request.model, Generator) as served:
            model = served.model
            latents = [each.values for each in request.latents[: MAX_IMAGES + 1]]
            options = GenerateOptions(**given(request.options), latents=latents)
            tokens, at_once = options.frames * model.spec.tokens, costs.PACED_TOKENS
            with served.admission.admitted(tokens, at_once, context.time_remaining()):
                prepared = await _prepared(
                    served, request.ByteSize(), partial(model.prepare, options)
                )
                with closing(model.paced(prepared, model.window)) as jobs:
                    for job in jobs:
                        await _finished(job)
                        images = [pb.GeneratedImage(**vars(each)) for each in model.read(job)]
                        self._metrics.record_generation(request.model, job)
                        await send(pb.GenerateResponse(images=images, seed=options.seed))


async def _finished(job: Job[Any]) -> None:
    """Raises what ended the job, if it failed."""
    if not job.done.done():
        ended, loop = asyncio.Event(), asyncio.get_running_loop()
        job.done.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))
        await ended.wait()
    job.done.result()


async def _prepared[Item](served: Served[Any], size: int, prepare: Callable[[], Item]) -> Item:
    if size < INLINE_REQUEST_BYTES:
        return prepare()
    return await asyncio.wrap_future(served.threads.submit(prepare))


async def _in_thread[Item](served: Served[Any], items: Iterable[Item]) -> list[Item]:
    """Work through a lazy sequence off the event loop, and stop if the call ends."""
    ended = threading.Event()
    wanted = takewhile(lambda _: not ended.is_set(), items)
    try:
        return await asyncio.wrap_future(served.threads.submit(lambda: list(wanted)))
    finally:
        ended.set()
