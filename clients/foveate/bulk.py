"""Any number of inputs through a server: in order, with enough in flight to keep it busy."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Unpack

from foveate.calls import ClassifyOptions, Content, TranslateOptions
from foveate.client import Client
from foveate.errors import FoveateError
from foveate.results import Classification, Translation

INPUTS_PER_CALL = 32
BYTES_PER_CALL = 2**20  # unless one input is larger
CLASSIFYING_CALLS = 16  # in flight
TRANSLATING_CALLS = 32  # more, because each is soon down to its few longest sentences
AHEAD = 2  # times as many calls may wait to be yielded, so that a slow one holds up no other


def translate_all(
    client: Client, texts: Iterable[str], **options: Unpack[TranslateOptions]
) -> Generator[Translation | FoveateError]:
    """Yield each text's translation, or the error that it alone caused. Other errors are raised."""
    return _run_all(lambda part: client.translate(part, **options), texts, TRANSLATING_CALLS)


def classify_all(
    client: Client, inputs: Iterable[Content], **options: Unpack[ClassifyOptions]
) -> Generator[Classification | FoveateError]:
    """As `translate_all`."""
    return _run_all(lambda part: client.classify(part, **options), inputs, CLASSIFYING_CALLS)


def _run_all[Input: Content, Result](
    call: Callable[[list[Input]], list[Result]], inputs: Iterable[Input], in_flight: int
) -> Generator[Result | FoveateError]:
    pool = ThreadPoolExecutor(in_flight)
    calls: deque[Future[list[Result | FoveateError]]] = deque()
    try:
        for part in _parts(inputs):
            if len(calls) == AHEAD * in_flight:
                yield from calls.popleft().result()
            calls.append(pool.submit(_call_around_faults, call, part))
        for each in calls:
            yield from each.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # closing the client ends calls under way


def _parts[Input: Content](inputs: Iterable[Input]) -> Iterator[list[Input]]:
    part: list[Input] = []
    size = 0
    for each in inputs:
        if part and (len(part) == INPUTS_PER_CALL or size + len(each) > BYTES_PER_CALL):
            yield part
            part, size = [], 0
        part.append(each)
        size += len(each)
    if part:
        yield part


def _call_around_faults[Input: Content, Result](
    call: Callable[[list[Input]], list[Result]], inputs: list[Input]
) -> list[Result | FoveateError]:
    try:
        return list(call(inputs))
    except FoveateError as error:
        if error.index is None:
            raise
        outcomes = _call_around_faults(call, inputs[: error.index] + inputs[error.index + 1 :])
        outcomes.insert(error.index, error)
        return outcomes
