"""Listening: both inference protocols beside health and reflection, and the metrics endpoint."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2
from prometheus_client import start_http_server

from foveate_proto import MAX_REQUEST_BYTES, PING_SECONDS, open_inference
from foveate_proto.v1 import inference_pb2, inference_pb2_grpc
from foveate_server.calls import Reporter
from foveate_server.health import Health
from foveate_server.metrics import Metrics
from foveate_server.open_inference.service import OpenInferenceService
from foveate_server.pipelines import Pipelines
from foveate_server.repository import Repository
from foveate_server.security import TokenCheck, read_tokens, tls_credentials
from foveate_server.service import InferenceService
from foveate_server.settings import ServerSettings

# By default a second server would bind the same port, and silently take half of the calls.
EXCLUSIVE = [("grpc.so_reuseport", 0)]
# gRPC cancels calls once so many wait for the event loop. Its default is 1,000: a mere burst.
MOST_UNREAD_CALLS = 20_000


class Addresses(NamedTuple):
    grpc: str
    metrics_url: str
    health: str | None


@asynccontextmanager
async def serving(models: Repository, settings: ServerSettings) -> AsyncIterator[Addresses]:
    """Serve until the block is left. Then stop being ready, and let calls in flight finish."""
    host, health, metrics = settings.host, Health(models, settings.stuck_seconds), Metrics(models)
    async with AsyncExitStack() as stack:
        reporter = Reporter(models, metrics, _traces(settings, stack))
        tokens = read_tokens(settings)
        checks = [TokenCheck(tokens, reporter.refuse)] if tokens else []
        server = grpc.aio.server(options=_options(settings), interceptors=checks)
        _add_services(server, models, Pipelines(models, metrics), reporter, health)

        try:
            http, _ = start_http_server(settings.metrics_port, host, metrics.registry)
        except OSError as error:
            where = _address(host, settings.metrics_port)
            raise OSError(f"cannot serve metrics on {where}: {error}") from error
        stack.callback(http.server_close)
        stack.callback(http.shutdown)
        probed = None
        if settings.health_port is not None:
            probes = grpc.aio.server(options=EXCLUSIVE)
            health_pb2_grpc.add_HealthServicer_to_server(health, probes)
            probed = await _listen(probes, host, settings.health_port, None)
            stack.push_async_callback(probes.stop, None)
        address = await _listen(server, host, settings.port, tls_credentials(settings))
        stack.push_async_callback(server.stop, settings.grace_seconds)
        if settings.reload_seconds:
            stack.callback(asyncio.create_task(models.watch(settings.reload_seconds)).cancel)

        yield Addresses(address, f"http://{_address(host, http.server_port)}/metrics", probed)
        health.draining.set()
        await asyncio.sleep(settings.drain_seconds)  # for balancers to notice


def _add_services(
    server: grpc.aio.Server,
    models: Repository,
    pipelines: Pipelines,
    reporter: Reporter,
    health: Health,
) -> None:
    ours = InferenceService(models, pipelines, reporter)
    inference_pb2_grpc.add_InferenceServiceServicer_to_server(ours, server)
    standard = OpenInferenceService(models, pipelines, reporter, health)
    server.add_generic_rpc_handlers([open_inference.handler(standard)])
    health_pb2_grpc.add_HealthServicer_to_server(health, server)
    files = [module.DESCRIPTOR for module in (inference_pb2, health_pb2, reflection_pb2)]
    for file in files:  # reflection reads one pool
        open_inference.POOL.AddSerializedFile(file.serialized_pb)
    names = [each.full_name for file in files for each in file.services_by_name.values()]
    reflection.enable_server_reflection(
        [*names, open_inference.SERVICE.full_name], server, open_inference.POOL
    )


def _options(settings: ServerSettings) -> list[tuple[str, Any]]:
    options = [
        *EXCLUSIVE,
        ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
        ("grpc.server.max_pending_requests", MOST_UNREAD_CALLS),
        ("grpc.server.max_pending_requests_hard_limit", MOST_UNREAD_CALLS),
        ("grpc.http2.min_ping_interval_without_data_ms", PING_SECONDS * 1000 // 2),
    ]
    if age := settings.max_connection_seconds:  # calls in flight keep their connection
        options.append(("grpc.max_connection_age_ms", round(age * 1000)))
    return options


def _traces(settings: ServerSettings, stack: AsyncExitStack) -> Any:
    if not settings.otlp_endpoint:
        return None
    try:
        from foveate_server.tracing import Traces
    except ModuleNotFoundError as error:
        raise ValueError("--otlp-endpoint needs the otel extra: pip install '.[otel]'") from error
    traces = Traces(settings.otlp_endpoint)
    stack.callback(traces.close)
    return traces


async def _listen(
    server: grpc.aio.Server, host: str, port: int, credentials: grpc.ServerCredentials | None
) -> str:
    address = _address(host, port)
    try:
        port = (
            server.add_secure_port(address, credentials)
            if credentials
            else server.add_insecure_port(address)
        )
    except RuntimeError as error:
        raise OSError(
            f"cannot listen on {address}: the port is in use, or the host is not this machine"
        ) from error
    await server.start()
    return _address(host, port)


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
