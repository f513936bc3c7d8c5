"""A server in this process, so that a run can be made to fail, or its event loop to stall."""

import asyncio

import grpc
import pytest
from grpc import StatusCode
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from foveate import AsyncClient, FoveateError
from foveate_runtime import EngineSettings
from foveate_runtime.decoding.stepper import Stepper
from foveate_server.repository import Repository
from foveate_server.server import serving
from foveate_server.settings import ServerSettings

SETTINGS = ServerSettings(port=0, metrics_port=0, drain_seconds=0)


def test_a_failed_run_is_internal_and_the_server_goes_on(tiny_bundle, monkeypatch):
    def fail(*_):
        raise RuntimeError("the kernel broke " + "x" * 100_000)

    async def stream(client):
        return [piece async for piece in client.translate_stream("Hello.", model="tiny")]

    async def scenario(models):
        async with serving(models, SETTINGS) as at, AsyncClient(at.grpc) as client:
            with monkeypatch.context() as patch:
                patch.setattr(Stepper, "step", fail)
                for call in (client.translate("Hello.", model="tiny"), stream(client)):
                    with pytest.raises(FoveateError, match="the kernel broke") as caught:
                        await call
                    assert caught.value.code is StatusCode.INTERNAL
            assert (await client.translate("Hello.", model="tiny")).source_tokens

    with Repository(tiny_bundle, None, EngineSettings(), SETTINGS) as models:
        asyncio.run(scenario(models))


def test_a_burst_of_calls_waits_for_a_busy_event_loop(tiny_bundle):
    async def scenario(models):
        async with serving(models, SETTINGS) as at:
            with grpc.insecure_channel(at.grpc) as channel:
                check = HealthStub(channel).Check
                await asyncio.to_thread(check, HealthCheckRequest())
                # Sent from the loop's own thread, so the server can take up none of them yet.
                calls = [check.future(HealthCheckRequest()) for _ in range(3500)]
                return await asyncio.to_thread(lambda: {call.code() for call in calls})

    with Repository(tiny_bundle, None, EngineSettings(), SETTINGS) as models:
        assert asyncio.run(scenario(models)) == {StatusCode.OK}
