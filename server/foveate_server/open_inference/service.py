"""The RPCs of inference.GRPCInferenceService."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from foveate_proto.open_inference import messages as pb
from foveate_runtime import InvalidInput
from foveate_server.calls import MAX_MESSAGE_CHARACTERS, Context, Reporter, code_of
from foveate_server.health import Health
from foveate_server.open_inference.adapters import Request, adapter_for
from foveate_server.open_inference.tensors import DATATYPES, read_inputs, write_outputs
from foveate_server.pipelines import Pipelines
from foveate_server.repository import Repository, UnknownModel

PLATFORM = "foveate"
STREAM_CONCURRENCY = 256  # requests of one stream; more wait unread
# Triton's clients add these by themselves.
IGNORED_PARAMETERS = ("priority", "timeout", "binary_data_output", "triton_", "sequence_")


@dataclass(frozen=True)
class OpenInferenceService:
    models: Repository
    pipelines: Pipelines
    reporter: Reporter
    health: Health

    async def ServerLive(self, request: Any, context: Context) -> Any:
        return pb.ServerLiveResponse(live=self.health.live)

    async def ServerReady(self, request: Any, context: Context) -> Any:
        return pb.ServerReadyResponse(ready=self.health.ready)

    async def ModelReady(self, request: Any, context: Context) -> Any:
        try:
            self.models.find(request.name, request.version)
        except UnknownModel:
            return pb.ModelReadyResponse(ready=False)
        return pb.ModelReadyResponse(ready=self.health.ready)

    async def ServerMetadata(self, request: Any, context: Context) -> Any:
        return pb.ServerMetadataResponse(
            name=PLATFORM,
            version=version("foveate"),
            extensions=["model_configuration", "parameters"],
        )

    async def ModelMetadata(self, request: Any, context: Context) -> Any:
        async with self.reporter.call(context, "ModelMetadata", request.name):
            served = self.models.find(request.name, request.version)
            inputs, outputs = (
                [{"name": s.name, "datatype": s.datatype, "shape": s.shape} for s in side]
                for side in adapter_for(served.model.spec)[:2]
            )
            versions = [served.version.name or "1"]
            return pb.ModelMetadataResponse(
                name=served.name,
                versions=versions,
                platform=PLATFORM,
                inputs=inputs,
                outputs=outputs,
            )

    async def ModelConfig(self, request: Any, context: Context) -> Any:
        async with self.reporter.call(context, "ModelConfig", request.name):
            adapter = adapter_for(self.models.find(request.name, request.version).model.spec)
            config = pb.ModelConfig(name=request.name, platform=PLATFORM)
            for name, datatype, shape, optional in adapter.inputs:
                kind = DATATYPES[datatype][2]
                config.input.add(name=name, data_type=kind, dims=shape, optional=optional)
            for name, datatype, shape, _ in adapter.outputs:
                config.output.add(name=name, data_type=DATATYPES[datatype][2], dims=shape)
            return pb.ModelConfigResponse(config=config)

    async def ModelInfer(self, request: Any, context: Context) -> Any:
        async with self.reporter.call(context, "ModelInfer", request.model_name):
            return await self._infer(request, context)

    async def ModelStreamInfer(self, requests: AsyncIterator[Any], context: Context) -> None:
        """Requests run together, and each is answered when it is done: the id tells them apart."""
        room, writing = asyncio.Semaphore(STREAM_CONCURRENCY), asyncio.Lock()

        async def answer(request: Any) -> None:
            try:
                with self.reporter.request(context, "ModelStreamInfer", request.model_name):
                    reply = pb.ModelStreamInferResponse(
                        infer_response=await self._infer(request, context)
                    )
            except Exception as error:
                message = f"{code_of(error).name}: {error}"[:MAX_MESSAGE_CHARACTERS]
                reply = pb.ModelStreamInferResponse(
                    error_message=message, infer_response={"id": request.id}
                )
            async with writing:
                await context.write(reply)
            room.release()

        async with asyncio.TaskGroup() as tasks:
            async for request in requests:
                await room.acquire()
                tasks.create_task(answer(request))

    async def _infer(self, request: Any, context: Context) -> Any:
        served = self.models.find(request.model_name, request.model_version)
        adapter = adapter_for(served.model.spec)
        offered = {each.name: each for each in adapter.outputs}
        names = list(dict.fromkeys(each.name for each in request.outputs)) or list(offered)
        if not offered.keys() >= set(names):
            raise InvalidInput(f"the outputs are {', '.join(offered)}")
        parameters = {
            name: getattr(value, value.WhichOneof("parameter_choice") or "string_param")
            for name, value in request.parameters.items()
            if not name.startswith(IGNORED_PARAMETERS)
        }
        inputs = read_inputs(request, adapter.inputs)
        values = await adapter.run(
            self.pipelines, Request(served.name, inputs, parameters, context)
        )
        reply = pb.ModelInferResponse(
            model_name=served.name, model_version=served.version.name or "1", id=request.id
        )
        write_outputs(reply, [offered[name] for name in names], values)
        return reply
