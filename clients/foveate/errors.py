"""The one exception that a call raises."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from foveate_proto import INPUT_INDEX_KEY, REQUEST_ID_KEY


class FoveateError(Exception):
    """A call failed. `index` is the position of the input at fault, if one is."""

    def __init__(
        self, code: grpc.StatusCode, message: str, index: int | None = None, request_id: str = ""
    ) -> None:
        super().__init__(code, message, index, request_id)
        self.request_id = request_id  # names the call in the server's log
        self.code = code
        self.message = message
        self.index = index

    def __str__(self) -> str:
        where = "" if self.index is None else f" (at index {self.index})"
        return f"{self.code.name}: {self.message}{where}"


@contextmanager
def as_foveate_error() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        trailers = dict(iter(error.trailing_metadata() or ()))  # type: ignore[arg-type, var-annotated]
        index = int(trailers[INPUT_INDEX_KEY]) if INPUT_INDEX_KEY in trailers else None
        request_id = trailers.get(REQUEST_ID_KEY, "")
        raise FoveateError(error.code(), error.details() or "", index, request_id) from None
