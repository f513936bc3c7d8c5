"""TLS, client certificates and bearer tokens."""

import hmac
import ssl
from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from foveate_server.calls import Context
from foveate_server.settings import ServerSettings

# Probes cannot hold a token, and these tell nothing but whether the server is up.
OPEN_METHODS = (
    "/grpc.health.v1.Health/",
    "/inference.GRPCInferenceService/ServerLive",
    "/inference.GRPCInferenceService/ServerReady",
)


def tls_credentials(settings: ServerSettings) -> grpc.ServerCredentials | None:
    if not (settings.tls_cert and settings.tls_key):
        return None
    key, chain = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
    authority = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
    try:  # gRPC would report a bad file as a port that cannot be bound
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        if settings.tls_client_ca:
            context.load_verify_locations(settings.tls_client_ca)
    except ssl.SSLError as error:
        raise ValueError(
            f"the TLS files must be PEM, with the certificate's own key: {error}"
        ) from error
    return grpc.ssl_server_credentials(
        [(key, chain)], authority, require_client_auth=bool(authority)
    )


def read_tokens(settings: ServerSettings) -> list[bytes]:
    """An empty setting is an error: a secret that failed to arrive must not open the server."""
    lines = [] if settings.token is None else [settings.token]
    lines += settings.token_file.read_text("utf-8-sig").splitlines() if settings.token_file else []
    tokens = [line.strip().encode() for line in lines if line.strip()]
    if not tokens and (settings.token is not None or settings.token_file):
        raise ValueError("a token is required, but --token or --token-file is empty")
    return tokens


class TokenCheck(grpc.aio.ServerInterceptor):
    """Every method is closed unless it is listed as open, and a refused request is never read."""

    def __init__(
        self, tokens: list[bytes], refuse: Callable[[Any, Context], Awaitable[None]]
    ) -> None:
        self._tokens = tokens
        self._refusal = grpc.stream_stream_rpc_method_handler(refuse)  # type: ignore[var-annotated]

    async def intercept_service(self, continuation: Any, details: Any) -> Any:
        header = dict(details.invocation_metadata).get("authorization", "")
        scheme, _, given = header.encode().partition(b" ")
        known = any(hmac.compare_digest(given, token) for token in self._tokens)
        if (known and scheme.lower() == b"bearer") or details.method.startswith(OPEN_METHODS):
            return await continuation(details)
        return self._refusal
