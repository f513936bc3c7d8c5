"""The RPCs of foveate.v1.InferenceService.

Streams write instead of yielding: a cancellation would not reach a generator that is suspended.
"""

from dataclasses import dataclass

from foveate_proto.v1 import inference_pb2 as pb
from foveate_proto.v1.inference_pb2_grpc import InferenceServiceServicer
from foveate_server.calls import Context, Reporter
from foveate_server.messages import model_message
from foveate_server.pipelines import Pipelines
from foveate_server.repository import Repository


@dataclass(frozen=True)
class InferenceService(InferenceServiceServicer):
    models: Repository
    pipelines: Pipelines
    reporter: Reporter

    async def Translate(
        self, request: pb.TranslateRequest, context: Context
    ) -> pb.TranslateResponse:
        async with self.reporter.call(context, "Translate", request.model):
            return await self.pipelines.translate(request, context)

    async def TranslateStream(  # type: ignore[override]
        self, request: pb.TranslateStreamRequest, context: Context
    ) -> None:
        async def send(piece: str) -> None:
            await context.write(pb.TranslateStreamResponse(text=piece))

        async with self.reporter.call(context, "TranslateStream", request.model):
            whole = pb.TranslateRequest(
                model=request.model, texts=[request.text], options=request.options
            )
            [translation] = (await self.pipelines.translate(whole, context, send)).translations
            await context.write(pb.TranslateStreamResponse(translation=translation))

    async def Classify(self, request: pb.ClassifyRequest, context: Context) -> pb.ClassifyResponse:
        async with self.reporter.call(context, "Classify", request.model):
            return await self.pipelines.classify(request, context)

    async def Generate(  # type: ignore[override]
        self, request: pb.GenerateRequest, context: Context
    ) -> None:
        async with self.reporter.call(context, "Generate", request.model):
            await self.pipelines.generate(request, context, context.write)

    async def ListModels(
        self, request: pb.ListModelsRequest, context: Context
    ) -> pb.ListModelsResponse:
        async with self.reporter.call(context, "ListModels"):
            models = [
                model_message(each.name, each.version.name, each.model) for each in self.models
            ]
            return pb.ListModelsResponse(models=models)
