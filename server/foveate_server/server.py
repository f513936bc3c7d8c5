"""Listening: the inference service beside health, reflection and the metrics endpoint."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from foveate_proto import MAX_REQUEST_BYTES
from foveate_proto.v1 import inference_pb2, inference_pb2_grpc
from foveate_server.metrics import Metrics
from foveate_server.repository import Repository
from foveate_server.service import InferenceService

SERVICE_NAME = inference_pb2.DESCRIPTOR.services_by_name["InferenceService"].full_name
GRACE_SECONDS = 20


class Addresses(NamedTuple):
    grpc: str
    metrics: str


@asynccontextmanager
async def serving(
    models: Repository, host: str, port: int, metrics_port: int
) -> AsyncIterator[Addresses]:
    """Serve until the block is left, then let calls in flight finish. Port 0 is any free one."""
    metrics = Metrics()
    for name, model in models.items():
        metrics.watch(name, model)

    # By default a second server would bind the same port, and silently take half of the calls.
    server = grpc.aio.server(
        options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_REQUEST_BYTES)]
    )
    inference_pb2_grpc.add_InferenceServiceServicer_to_server(
        InferenceService(models, metrics), server
    )
    status = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    await status.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection(
        [SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )

    async with AsyncExitStack() as stack:
        try:
            port = server.add_insecure_port(_address(host, port))
        except RuntimeError as error:
            raise OSError(
                f"cannot listen on {_address(host, port)}: the port is in use, "
                "or the host is not this machine"
            ) from error
        await server.start()
        stack.push_async_callback(server.stop, GRACE_SECONDS)
        try:
            http, _ = start_http_server(metrics_port, host, metrics.registry)
        except OSError as error:
            raise OSError(
                f"cannot serve metrics on {_address(host, metrics_port)}: {error}"
            ) from error
        stack.callback(http.server_close)
        stack.callback(http.shutdown)
        stack.push_async_callback(status.enter_graceful_shutdown)
        yield Addresses(_address(host, port), _address(host, http.server_port))


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
