"""The gRPC health protocol. Overload is no illness: restarting would only make it worse."""

import asyncio
from contextlib import suppress

import grpc
from grpc_health.v1 import health_pb2 as pb
from grpc_health.v1.health_pb2_grpc import HealthServicer

from foveate_proto import SERVICE_NAME
from foveate_server.calls import Context
from foveate_server.repository import Repository

LIVENESS = "liveness"
WATCH_SECONDS = 5


class Health(HealthServicer):
    """The stock servicer's streams never end, and would hold up every shutdown."""

    def __init__(self, models: Repository, stuck_seconds: float) -> None:
        self._models, self._stuck_seconds = models, stuck_seconds
        self.draining = asyncio.Event()

    @property
    def live(self) -> bool:
        return all(each.model.engine.is_healthy(self._stuck_seconds) for each in self._models)

    @property
    def ready(self) -> bool:
        return self.live and not self.draining.is_set()

    async def Check(
        self, request: pb.HealthCheckRequest, context: Context
    ) -> pb.HealthCheckResponse:
        reply = self._status(request.service)
        if reply.status == reply.SERVICE_UNKNOWN:
            await context.abort(grpc.StatusCode.NOT_FOUND, "no such service")
        return reply

    async def Watch(self, request: pb.HealthCheckRequest, context: Context) -> None:
        sent, last_round = None, False
        while not last_round:
            last_round = self.draining.is_set()
            if (reply := self._status(request.service)) != sent:
                await context.write(sent := reply)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.draining.wait(), WATCH_SECONDS)

    def _status(self, service: str) -> pb.HealthCheckResponse:
        reply = pb.HealthCheckResponse
        if service not in ("", SERVICE_NAME, LIVENESS):
            return reply(status=reply.SERVICE_UNKNOWN)
        well = self.live if service == LIVENESS else self.ready
        return reply(status=reply.SERVING if well else reply.NOT_SERVING)
