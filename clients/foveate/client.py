"""A blocking and an asyncio client, with the same methods."""

from collections.abc import AsyncGenerator, Generator
from typing import Any, Self, Unpack, overload

import grpc

from foveate import calls
from foveate.calls import Call, ClassifyOptions, Content, GenerateOptions, TranslateOptions
from foveate.connection import TLS, open_channel
from foveate.errors import FoveateError, as_foveate_error
from foveate.results import (
    Classification,
    GeneratedImage,
    Generation,
    Model,
    Piece,
    Translation,
    collect_images,
)
from foveate_proto import MAX_REQUEST_BYTES
from foveate_proto.v1.inference_pb2_grpc import InferenceServiceStub

DEFAULT_SERVER = "localhost:50051"
DEFAULT_TIMEOUT_SECONDS = 600.0
DEFAULT_RETRIES = 3

Texts = list[str] | tuple[str, ...]
Contents = list[str] | list[bytes] | list[Content] | tuple[Content, ...]


class _Connection:
    _library: Any

    def __init__(
        self,
        server: str = DEFAULT_SERVER,
        *,
        timeout: float | None = DEFAULT_TIMEOUT_SECONDS,
        retries: int = DEFAULT_RETRIES,
        tls: TLS | None = None,
        token: str | None = None,
    ) -> None:
        """`server` is HOST:PORT, or several with commas. `timeout` is each call's deadline."""
        self._channel = open_channel(self._library, server, tls, retries)
        self._stub = InferenceServiceStub(self._channel)
        self._timeout = timeout
        self._metadata = (("authorization", f"Bearer {token.strip()}"),) if token else ()

    def _start(self, call: Call[Any]) -> Any:
        # The server's own refusal would be RESOURCE_EXHAUSTED, which is retried.
        if (size := call.request.ByteSize()) > MAX_REQUEST_BYTES:
            message = f"the request has {size:,} bytes; the limit is {MAX_REQUEST_BYTES:,}"
            raise FoveateError(grpc.StatusCode.INVALID_ARGUMENT, message)
        timeout = self._timeout if call.timeout is None else call.timeout
        return getattr(self._stub, call.method)(
            call.request, timeout=timeout, metadata=self._metadata
        )


class Client(_Connection):
    """Safe to share between threads."""

    _library = grpc

    @overload
    def translate(self, text: str, **options: Unpack[TranslateOptions]) -> Translation: ...

    @overload
    def translate(self, text: Texts, **options: Unpack[TranslateOptions]) -> list[Translation]: ...

    def translate(
        self, text: str | Texts, **options: Unpack[TranslateOptions]
    ) -> Translation | list[Translation]:
        """Translate one text, or a list of them in order."""
        return self._run(calls.translate(text, **options))

    def translate_stream(self, text: str, **options: Unpack[TranslateOptions]) -> Generator[Piece]:
        """Yield the translation as it is decided. Closing the generator cancels the rest."""
        return self._stream(calls.translate_stream(text, **options))

    @overload
    def classify(self, content: Content, **options: Unpack[ClassifyOptions]) -> Classification: ...

    @overload
    def classify(
        self, content: Contents, **options: Unpack[ClassifyOptions]
    ) -> list[Classification]: ...

    def classify(
        self, content: Content | Contents, **options: Unpack[ClassifyOptions]
    ) -> Classification | list[Classification]:
        """Classify a text (str) or an image file (bytes), or a list of them in order."""
        return self._run(calls.classify(content, **options))

    def generate(self, **options: Unpack[GenerateOptions]) -> Generation:
        return collect_images(list(self.generate_stream(**options)))

    def generate_stream(self, **options: Unpack[GenerateOptions]) -> Generator[GeneratedImage]:
        """Yield each image as it arrives. Closing the generator cancels the rest."""
        return self._stream(calls.generate(**options))

    def list_models(self, *, timeout: float | None = None) -> list[Model]:
        return self._run(calls.list_models(timeout))

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run[Result](self, call: Call[Result]) -> Result:
        with as_foveate_error():
            return call.read(self._start(call))

    def _stream[Result](self, call: Call[list[Result]]) -> Generator[Result]:
        replies = self._start(call)
        try:
            with as_foveate_error():
                for reply in replies:
                    yield from call.read(reply)
        finally:
            replies.cancel()


class AsyncClient(_Connection):
    """`Client` for asyncio. Create it inside the event loop. Cancelling a task cancels its call."""

    _library = grpc.aio

    @overload
    async def translate(self, text: str, **options: Unpack[TranslateOptions]) -> Translation: ...

    @overload
    async def translate(
        self, text: Texts, **options: Unpack[TranslateOptions]
    ) -> list[Translation]: ...

    async def translate(
        self, text: str | Texts, **options: Unpack[TranslateOptions]
    ) -> Translation | list[Translation]:
        return await self._run(calls.translate(text, **options))

    def translate_stream(
        self, text: str, **options: Unpack[TranslateOptions]
    ) -> AsyncGenerator[Piece]:
        return self._stream(calls.translate_stream(text, **options))

    @overload
    async def classify(
        self, content: Content, **options: Unpack[ClassifyOptions]
    ) -> Classification: ...

    @overload
    async def classify(
        self, content: Contents, **options: Unpack[ClassifyOptions]
    ) -> list[Classification]: ...

    async def classify(
        self, content: Content | Contents, **options: Unpack[ClassifyOptions]
    ) -> Classification | list[Classification]:
        return await self._run(calls.classify(content, **options))

    async def generate(self, **options: Unpack[GenerateOptions]) -> Generation:
        return collect_images([each async for each in self.generate_stream(**options)])

    def generate_stream(self, **options: Unpack[GenerateOptions]) -> AsyncGenerator[GeneratedImage]:
        return self._stream(calls.generate(**options))

    async def list_models(self, *, timeout: float | None = None) -> list[Model]:
        return await self._run(calls.list_models(timeout))

    async def close(self) -> None:
        await self._channel.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run[Result](self, call: Call[Result]) -> Result:
        with as_foveate_error():
            return call.read(await self._start(call))

    async def _stream[Result](self, call: Call[list[Result]]) -> AsyncGenerator[Result]:
        replies = self._start(call)
        try:
            with as_foveate_error():
                async for reply in replies:
                    for item in call.read(reply):
                        yield item
        finally:
            replies.cancel()
