"""The RPCs of foveate.v1.InferenceService.

gRPC cancels a handler whose call is cancelled or expires, and that cancels the call's jobs.
"""

import asyncio
from contextlib import AbstractAsyncContextManager
from functools import partial

from foveate_proto.v1 import inference_pb2 as pb
from foveate_proto.v1.inference_pb2_grpc import InferenceServiceServicer
from foveate_runtime.decoding.job import Job
from foveate_server.calls import Context, reported
from foveate_server.messages import model_message, read_options, translation_message
from foveate_server.metrics import Metrics
from foveate_server.repository import Repository

# Tokenising less than this costs no more than handing it to a thread.
INLINE_REQUEST_BYTES = 2048


class InferenceService(InferenceServiceServicer):
    def __init__(self, models: Repository, metrics: Metrics) -> None:
        self._models = models
        self._metrics = metrics

    async def Translate(
        self, request: pb.TranslateRequest, context: Context
    ) -> pb.TranslateResponse:
        async with self._reported(context, "Translate", request.model):
            model = self._models[request.model]
            prepare = partial(model.prepare, request.texts, read_options(request.options))
            small = request.ByteSize() < INLINE_REQUEST_BYTES
            with model.running(prepare() if small else await asyncio.to_thread(prepare)) as jobs:
                translations = [await self._result(request.model, job) for job in jobs]
            return pb.TranslateResponse(translations=translations)

    # Writes instead of yielding: a cancellation would not reach a generator that is suspended.
    async def TranslateStream(  # type: ignore[override]
        self, request: pb.TranslateStreamRequest, context: Context
    ) -> None:
        async with self._reported(context, "TranslateStream", request.model):
            model = self._models[request.model]
            # Holds one translation at most, so a slow reader never stalls a worker.
            additions: asyncio.Queue[str | None] = asyncio.Queue()
            loop = asyncio.get_running_loop()

            def add(text: str | None) -> None:
                loop.call_soon_threadsafe(additions.put_nowait, text)

            jobs = model.prepare([request.text], read_options(request.options), add)
            with model.running(jobs) as [job]:
                job.done.add_done_callback(lambda _: add(None))
                while text := await additions.get():
                    await context.write(pb.TranslateStreamResponse(text=text))
                translation = await self._result(request.model, job)
            await context.write(pb.TranslateStreamResponse(translation=translation))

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

    async def _result(self, name: str, job: Job) -> pb.Translation:
        if not job.done.done():
            await asyncio.wrap_future(job.done)
        translation = self._models[name].read(job)
        self._metrics.record_translation(name, translation)
        return translation_message(translation)
