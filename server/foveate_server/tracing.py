"""An OpenTelemetry span for each call. Imported only when traces are asked for."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode

EXPORT_SECONDS = 2  # a collector that is down delays the server's exit by as much


class Traces:
    def __init__(self, endpoint: str) -> None:
        """An http:// endpoint is reached without TLS."""
        self._provider = TracerProvider(resource=Resource.create({"service.name": "foveate"}))
        exporter = OTLPSpanExporter(endpoint, timeout=EXPORT_SECONDS)
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("foveate")

    def record(
        self, headers: Mapping[str, Any], started_ns: int, details: Mapping[str, Any]
    ) -> str:
        """A span that ends now, within the caller's trace. Returns the trace's id."""
        attributes = {f"foveate.{name}": value for name, value in details.items()}
        span = self._tracer.start_span(
            details["method"], extract(headers), SpanKind.SERVER, attributes, start_time=started_ns
        )
        span.set_status(StatusCode.OK if details["code"] == "OK" else StatusCode.ERROR)
        span.end()
        return f"{span.get_span_context().trace_id:032x}"

    def close(self) -> None:
        self._provider.shutdown()
