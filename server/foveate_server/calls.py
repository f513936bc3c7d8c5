"""How a call ends: its status, and its entry in the metrics."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from grpc import StatusCode
from grpc.aio import ServicerContext

from foveate_proto import INPUT_INDEX_KEY
from foveate_runtime import InvalidInput, Overloaded, RunFailed
from foveate_server.metrics import Metrics
from foveate_server.repository import UnknownModel

logger = logging.getLogger(__name__)

Context = ServicerContext[Any, Any]

CODES: dict[type[Exception], StatusCode] = {
    InvalidInput: StatusCode.INVALID_ARGUMENT,
    UnknownModel: StatusCode.NOT_FOUND,
    Overloaded: StatusCode.RESOURCE_EXHAUSTED,
    RunFailed: StatusCode.INTERNAL,
}
MAX_MESSAGE_CHARACTERS = 1000  # a status travels in a header, and clients drop those past 8 KB
# A client whose deadline passes cancels the call, a little before the server's copy of it passes.
DEADLINE_SLACK_SECONDS = 0.05


@asynccontextmanager
async def reported(
    context: Context, metrics: Metrics, method: str, model: str = ""
) -> AsyncIterator[None]:
    """Count the call, and turn an exception into its status."""
    started = time.monotonic()
    code = StatusCode.OK
    try:
        yield
    except asyncio.CancelledError:
        remaining = context.time_remaining()
        expired = remaining is not None and remaining < DEADLINE_SLACK_SECONDS
        code = StatusCode.DEADLINE_EXCEEDED if expired else StatusCode.CANCELLED
        raise
    except Exception as error:
        code = CODES.get(type(error), StatusCode.INTERNAL)
        if type(error) not in CODES:
            logger.exception("%s failed", method)
        index = error.index if isinstance(error, InvalidInput) else None
        trailers = () if index is None else ((INPUT_INDEX_KEY, str(index)),)
        await context.abort(code, str(error)[:MAX_MESSAGE_CHARACTERS], trailers)
    finally:
        metrics.record_call(model, method, code, time.monotonic() - started)
