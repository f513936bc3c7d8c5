"""How a call ends: its status, and its entry in the metrics, the log and the traces."""

import asyncio
import logging
import re
import secrets
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from grpc import StatusCode
from grpc.aio import ServicerContext

from foveate_proto import INPUT_INDEX_KEY, REQUEST_ID_KEY
from foveate_runtime import InvalidInput, Overloaded, RunFailed
from foveate_server.metrics import Metrics
from foveate_server.repository import Repository, UnknownModel

if TYPE_CHECKING:
    from foveate_server.tracing import Traces

logger = logging.getLogger(__name__)

Context = ServicerContext[Any, Any]


class Unauthenticated(Exception):
    pass


CODES: dict[type[Exception], StatusCode] = {
    InvalidInput: StatusCode.INVALID_ARGUMENT,
    UnknownModel: StatusCode.NOT_FOUND,
    Overloaded: StatusCode.RESOURCE_EXHAUSTED,
    RunFailed: StatusCode.INTERNAL,
    Unauthenticated: StatusCode.UNAUTHENTICATED,
}
MAX_MESSAGE_CHARACTERS = 1000  # a status travels in a header, and clients drop those past 8 KB
# A client whose deadline passes cancels the call, a little before the server's copy of it passes.
DEADLINE_SLACK_SECONDS = 0.05
REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)


@dataclass(frozen=True)
class Reporter:
    models: Repository
    metrics: Metrics
    traces: Traces | None

    @asynccontextmanager
    async def call(self, context: Context, method: str, model: str = "") -> AsyncIterator[None]:
        """Report the call, and turn an exception into its status."""
        trailers = []
        try:
            with self.request(context, method, model) as request_id:
                trailers.append((REQUEST_ID_KEY, request_id))
                yield
        except Exception as error:
            if isinstance(error, InvalidInput) and error.index is not None:
                trailers.append((INPUT_INDEX_KEY, str(error.index)))
            await context.abort(
                code_of(error), str(error)[:MAX_MESSAGE_CHARACTERS], tuple(trailers)
            )
        context.set_trailing_metadata(tuple(trailers))

    @contextmanager
    def request(self, context: Context, method: str, model: str) -> Iterator[str]:
        """Report one request, of which a stream may have many. Yields its id."""
        started, started_ns, code = time.monotonic(), time.time_ns(), StatusCode.OK
        headers: dict[str, Any] = dict(iter(context.invocation_metadata() or ()))
        given = headers.get(REQUEST_ID_KEY, "")
        request_id = given if REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        model = model if model in self.models else ""  # a caller's string is never a label
        details: dict[str, Any] = {"request_id": request_id, "method": method, "model": model}
        try:
            yield request_id
        except asyncio.CancelledError:
            remaining = context.time_remaining()
            expired = remaining is not None and remaining < DEADLINE_SLACK_SECONDS
            code = StatusCode.DEADLINE_EXCEEDED if expired else StatusCode.CANCELLED
            raise
        except Exception as error:
            code = code_of(error)
            if code is StatusCode.INTERNAL:
                logger.exception("a call failed", extra={"details": details})
            raise
        finally:
            seconds = time.monotonic() - started
            self.metrics.record_call(model, method, code, seconds)
            details |= {"code": code.name, "seconds": round(seconds, 4)}
            if self.traces:
                details["trace_id"] = self.traces.record(headers, started_ns, details)
            log = partial(logger.info, "call", extra={"details": details})
            asyncio.get_running_loop().call_soon(log)  # once the reply is on its way

    async def refuse(self, _: object, context: Context) -> None:
        async with self.call(context, "Unauthenticated"):
            raise Unauthenticated("give a valid token, as the metadata authorization: Bearer TOKEN")


def code_of(error: Exception) -> StatusCode:
    return CODES.get(type(error), StatusCode.INTERNAL)
