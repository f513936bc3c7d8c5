"""Opening a channel: to one server or several, with TLS, retries and balancing."""

import json
import socket
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import grpc

from foveate_proto import MAX_REQUEST_BYTES, PING_SECONDS, SERVICE_NAME

MOST_RETRIES = 4  # gRPC's own limit

File = str | PathLike[str]


@dataclass(frozen=True)
class TLS:
    """PEM files. Without `ca`, the server's certificate must come from a public authority."""

    ca: File | None = None
    cert: File | None = None  # with `key`, for a server that asks who is calling
    key: File | None = None

    def credentials(self) -> grpc.ChannelCredentials:
        if bool(self.cert) != bool(self.key):
            raise ValueError("a client certificate needs both its cert and its key")
        files = (self.ca, self.key, self.cert)
        return grpc.ssl_channel_credentials(*(Path(f).read_bytes() if f else None for f in files))


def open_channel(library: Any, server: str, tls: TLS | None, retries: int) -> Any:
    """`library` is `grpc` or `grpc.aio`. Calls go in turn to each address that is healthy."""
    if not 0 <= retries <= MOST_RETRIES:
        raise ValueError(f"retries must be from 0 to {MOST_RETRIES}, not {retries}")
    options = [
        # The default of 4 MB would drop the finished reply to a large request.
        ("grpc.max_receive_message_length", 256 * 2**20),
        ("grpc.service_config", json.dumps(_service_config(retries))),
        ("grpc.per_rpc_retry_buffer_size", MAX_REQUEST_BYTES),
        ("grpc.max_reconnect_backoff_ms", 5000),
        ("grpc.keepalive_time_ms", PING_SECONDS * 1000),
    ]
    if "," in server and not server.startswith(("ipv4:", "ipv6:")):
        replicas = [each.strip() for each in server.split(",")]
        options.append(("grpc.default_authority", replicas[0]))  # the name in the certificates
        server = "ipv4:" + ",".join(map(_resolved, replicas))
    if tls:
        return library.secure_channel(server, tls.credentials(), options)
    return library.insecure_channel(server, options)


def _service_config(retries: int) -> dict[str, Any]:
    # No call changes anything, so each is safe to repeat. gRPC repeats none whose reply has begun.
    policy = {
        "maxAttempts": 1 + retries,
        "initialBackoff": "0.1s",
        "maxBackoff": "2s",
        "backoffMultiplier": 3,
        # A server that stops cancels the calls that it has not begun.
        "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED"],
    }
    methods = [{"name": [{"service": SERVICE_NAME}], "retryPolicy": policy}]
    return {
        "loadBalancingConfig": [{"round_robin": {}}],
        "healthCheckConfig": {"serviceName": SERVICE_NAME},
        "methodConfig": methods if retries else [],
        # When most calls fail, retries would only add to the overload.
        "retryThrottling": {"maxTokens": 100, "tokenRatio": 0.5},
    }


def _resolved(address: str) -> str:
    host, _, port = address.rpartition(":")
    try:
        return f"{socket.gethostbyname(host or '?')}:{int(port)}"
    except (OSError, ValueError) as error:
        raise ValueError(f"{address!r} must be an IPv4 host and a port: {error}") from error
