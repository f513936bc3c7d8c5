"""The protocol's tensors, as NumPy arrays."""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate_runtime import InvalidInput

Array = NDArray[Any]

# Each datatype's NumPy type, its field in `contents`, and its name in a model's configuration.
DATATYPES: dict[str, tuple[Any, str, str]] = {
    "BYTES": (object, "bytes_contents", "TYPE_STRING"),
    "INT32": ("<i4", "int_contents", "TYPE_INT32"),
    "INT64": ("<i8", "int64_contents", "TYPE_INT64"),
    "FP32": ("<f4", "fp32_contents", "TYPE_FP32"),
}
LENGTH = struct.Struct("<I")  # before each element of BYTES
MOST_STRINGS = 65_536  # far more than a call may hold, and few enough to count at once


class Signature(NamedTuple):
    name: str
    datatype: str
    shape: tuple[int, ...]
    optional: bool = False


def read_inputs(request: Any, expected: Sequence[Signature]) -> dict[str, Array]:
    signatures, raws = {each.name: each for each in expected}, request.raw_input_contents
    if raws and len(raws) != len(request.inputs):
        raise InvalidInput("raw_input_contents must have an entry for each input")
    arrays = {}
    for number, tensor in enumerate(request.inputs):
        signature = signatures.get(tensor.name)
        if not signature or tensor.datatype != signature.datatype or tensor.name in arrays:
            wanted = ", ".join(f"{each.name} ({each.datatype})" for each in expected)
            raise InvalidInput(
                f"the inputs are {wanted}; not {tensor.name[:50]} ({tensor.datatype[:9]})"
            )
        arrays[tensor.name] = _read(tensor, raws[number] if raws else None)
    if missing := [each.name for each in expected if not (each.optional or each.name in arrays)]:
        raise InvalidInput(f"the input {missing[0]} is missing")
    return arrays


def write_outputs(reply: Any, signatures: Sequence[Signature], values: Mapping[str, Any]) -> None:
    for name, datatype, shape, _ in signatures:
        array = np.array(values[name], DATATYPES[datatype][0])
        array = array if array.size else array.reshape((0,) * len(shape))
        reply.outputs.add(name=name, datatype=datatype, shape=array.shape)
        if datatype == "BYTES":
            elements = (each.encode() if isinstance(each, str) else each for each in array.flat)
            reply.raw_output_contents.append(b"".join(LENGTH.pack(len(e)) + e for e in elements))
        else:
            reply.raw_output_contents.append(array.tobytes())


def _read(tensor: Any, raw: bytes | None) -> Array:
    dtype, field, _ = DATATYPES[tensor.datatype]
    count = math.prod(tensor.shape[:32])
    try:
        if dtype is object and count > MOST_STRINGS:
            raise ValueError(f"it has more than {MOST_STRINGS} elements")
        if min(tensor.shape, default=0) < 0:
            raise ValueError("its shape has a negative size")
        if raw is None:
            flat = np.array(list(getattr(tensor.contents, field)), dtype)
        else:
            flat = (
                np.array([*_strings(raw, count)], object)
                if dtype is object
                else np.frombuffer(raw, dtype)
            )
        return flat.reshape(tuple(tensor.shape))
    except (ValueError, struct.error) as error:
        raise InvalidInput(f"the input {tensor.name} does not match its shape: {error}") from error


def _strings(raw: bytes, count: int) -> Iterator[bytes]:
    end = 0
    for _ in range(count):
        start = end + LENGTH.size
        end = start + LENGTH.unpack_from(raw, end)[0]
        yield raw[start:end]
    if end != len(raw):
        raise ValueError(f"its elements take {end} bytes, and it has {len(raw)}")
