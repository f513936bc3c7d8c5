"""What a request will cost, in tokens, told from its size alone."""

from collections.abc import Iterable

from foveate_proto.v1 import inference_pb2 as pb
from foveate_runtime.images import pixel_count
from foveate_runtime.manifest import ClassificationSpec, ImageSpec
from foveate_runtime.translation import MAX_BEAM_SIZE

BYTES_PER_TOKEN = 4
TOKENS_PER_TEXT = 6  # for its markers, and the steps that even the shortest takes
PIXELS_PER_TOKEN = 4096  # decoding so many costs about as much as a small model's token
BYTES_HELD_PER_TOKEN = 256  # a document is paced, but all of it waits in memory
PACED_TOKENS = 2048  # what a paced call keeps in the queue, however large it is


def translation_cost(request: pb.TranslateRequest, size: int) -> int:
    rows = min(max(1, request.options.beam_size), MAX_BEAM_SIZE)
    return rows * (size // BYTES_PER_TOKEN + TOKENS_PER_TEXT * len(request.texts))


def classification_cost(inputs: Iterable[str | bytes], spec: ClassificationSpec) -> int:
    per_image = spec.input.tokens if isinstance(spec.input, ImageSpec) else 0
    return sum(
        len(each) // BYTES_PER_TOKEN + TOKENS_PER_TEXT
        if isinstance(each, str)
        else per_image + max(pixel_count(each), len(each)) // PIXELS_PER_TOKEN
        for each in inputs
    )
