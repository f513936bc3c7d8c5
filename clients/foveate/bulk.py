"""Any number of texts through a server: in order, with enough in flight to keep it busy."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Unpack

from foveate.calls import TranslateOptions
from foveate.client import Client
from foveate.errors import FoveateError
from foveate.results import Translation

TEXTS_PER_CALL = 32
CALLS_IN_FLIGHT = 16

Outcome = Translation | FoveateError


def translate_all(
    client: Client, texts: Sequence[str], **options: Unpack[TranslateOptions]
) -> Generator[Outcome, None, None]:
    """Yield each text's translation, or the error that it alone caused. Other errors are raised."""
    pool = ThreadPoolExecutor(CALLS_IN_FLIGHT)
    calls: deque[Future[list[Outcome]]] = deque()
    try:
        for start in range(0, len(texts), TEXTS_PER_CALL):
            if len(calls) == CALLS_IN_FLIGHT:
                yield from calls.popleft().result()
            part = list(texts[start : start + TEXTS_PER_CALL])
            calls.append(pool.submit(_translate_around_faults, client, part, options))
        for call in calls:
            yield from call.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # closing the client ends calls under way


def _translate_around_faults(
    client: Client, texts: list[str], options: TranslateOptions
) -> list[Outcome]:
    try:
        return list(client.translate(texts, **options))
    except FoveateError as error:
        if error.index is None:
            raise
        others = texts[: error.index] + texts[error.index + 1 :]
        outcomes = _translate_around_faults(client, others, options)
        outcomes.insert(error.index, error)
        return outcomes
