"""A server in this process, so that a run can be made to fail."""

import asyncio

import pytest
from grpc import StatusCode

from foveate import AsyncClient, FoveateError
from foveate_runtime import EngineSettings
from foveate_runtime.decoding.stepper import Stepper
from foveate_server.repository import Repository
from foveate_server.server import serving
from foveate_server.settings import ServerSettings


def test_a_failed_run_is_internal_and_the_server_goes_on(tiny_bundle, monkeypatch):
    def fail(*_):
        raise RuntimeError("the kernel broke " + "x" * 100_000)

    async def stream(client):
        return [piece async for piece in client.translate_stream("Hello.", model="tiny")]

    async def scenario(models):
        async with serving(models, settings) as at, AsyncClient(at.grpc) as client:
            with monkeypatch.context() as patch:
                patch.setattr(Stepper, "step", fail)
                for call in (client.translate("Hello.", model="tiny"), stream(client)):
                    with pytest.raises(FoveateError, match="the kernel broke") as caught:
                        await call
                    assert caught.value.code is StatusCode.INTERNAL
            assert (await client.translate("Hello.", model="tiny")).source_tokens

    settings = ServerSettings(port=0, metrics_port=0, drain_seconds=0)
    with Repository(tiny_bundle, None, EngineSettings(), settings) as models:
        asyncio.run(scenario(models))
