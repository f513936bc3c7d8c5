"""How a server listens and behaves. Each field is a flag, and so an environment variable."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


def _setting(default: Any, meaning: str) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    host: str = _setting("127.0.0.1", "the address of every port; 127.0.0.1 is this machine only")
    port: int = _setting(50051, "0 takes any free one")
    metrics_port: int = _setting(9090, "for Prometheus")
    health_port: int | None = _setting(None, "health alone, without TLS, for probes")
    max_work: int = _setting(200_000, "a model refuses calls while so many tokens wait or run")
    reload_seconds: float = _setting(2.0, "between looks for new versions; 0 turns them off")
    drain_seconds: float = _setting(1.0, "after SIGTERM, how long to serve on while not ready")
    grace_seconds: float = _setting(20.0, "then, how long calls in flight have to finish")
    stuck_seconds: float = _setting(120.0, "a worker's step that takes longer fails health")
    max_connection_seconds: float = _setting(0.0, "then clients reconnect; 0 is no limit")
    tls_cert: Path | None = _setting(None, "the server's certificate chain, as PEM")
    tls_key: Path | None = _setting(None, "its private key")
    tls_client_ca: Path | None = _setting(None, "require client certificates that it signed")
    token: str | None = _setting(None, "require this bearer token; best given as FOVEATE_TOKEN")
    token_file: Path | None = _setting(None, "require one of these bearer tokens, one a line")
    log_format: str = _setting("json", "json or text")
    log_level: str = _setting("info", "info logs every call; or warning, or error")
    otlp_endpoint: str | None = _setting(None, "send traces to this OTLP/gRPC collector")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            # gRPC would wrap a larger port round.
            most = 65535 if name.endswith("port") else float("inf")
            least = 1 if name == "max_work" else 0
            if isinstance(value, int | float) and not least <= value <= most:
                raise ValueError(f"--{name.replace('_', '-')} cannot be {value}")
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise ValueError("TLS needs both --tls-cert and --tls-key")
        if self.log_format not in ("json", "text"):
            raise ValueError(f"--log-format must be json or text, not {self.log_format}")
