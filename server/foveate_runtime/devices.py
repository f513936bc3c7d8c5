"""Where a model can run, and which precision it runs in there."""

import ctypes
import sys
from contextlib import redirect_stdout
from functools import cache
from typing import Literal, NamedTuple

from foveate_runtime.errors import DeviceError
from foveate_runtime.manifest import Manifest, Precision
from foveate_runtime.onnx_runtime import onnxruntime

DeviceChoice = Literal["auto", "cpu", "cuda"]

CUDA_PROVIDER = "CUDAExecutionProvider"
NO_DRIVER = 35  # cudaErrorInsufficientDriver, which is also the answer where there is none


class Device(NamedTuple):
    kind: Literal["cpu", "cuda"]
    number: int = 0


CPU = Device("cpu")


class Placement(NamedTuple):
    devices: list[Device]
    precision: Precision
    reason: str


def place(manifest: Manifest, device: DeviceChoice, precision: Precision | None) -> Placement:
    """`auto` is every GPU, if there is one and the bundle suits it."""
    reason = f"the device {device} was asked for"
    if device not in ("auto", "cpu", "cuda"):
        raise ValueError(f"device must be auto, cpu or cuda, not {device!r}")
    if device != "cpu":
        try:
            gpus = find_gpus()
            _require_fp16(manifest, precision)
            return Placement(gpus, "fp16", reason if device == "cuda" else "CUDA found a GPU")
        except DeviceError as error:
            if device == "cuda":
                raise
            reason = str(error)
    return Placement([CPU], precision or manifest.default_precision, reason)


def find_gpus() -> list[Device]:
    """At least one, or an error that names what is missing."""
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        raise DeviceError(
            "CUDA needs onnxruntime-gpu: install the gpu extra instead of the cpu one"
        )
    count = ctypes.c_int()
    _call("cudaGetDeviceCount", ctypes.byref(count))
    return [Device("cuda", number) for number in range(count.value)]


def free_bytes(gpu: Device) -> int:
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    _call("cudaSetDevice", gpu.number)
    _call("cudaMemGetInfo", ctypes.byref(free), ctypes.byref(total))
    return free.value


def _require_fp16(manifest: Manifest, precision: Precision | None) -> None:
    """CUDA has no kernel for the attention of fp32 graphs, or for the products of int8 ones."""
    if precision not in (None, "fp16"):
        raise DeviceError(f"CUDA runs fp16 graphs only, not {precision}")
    if (variant := manifest.variants.get("fp16")) is None:
        raise DeviceError("CUDA needs fp16 graphs, and the bundle has none; export it again")
    if precision is None and variant.gate and not variant.gate.passed:
        raise DeviceError("the bundle's fp16 failed its gate; CUDA runs it only if it is asked for")


def _call(function: str, *arguments: object) -> None:
    runtime = _cuda_runtime()
    if (status := getattr(runtime, function)(*arguments)) == NO_DRIVER:
        raise DeviceError(f"there is no NVIDIA driver for CUDA {onnxruntime.cuda_version}")
    if status:
        raise DeviceError(f"CUDA cannot be used: {runtime.cudaGetErrorString(status).decode()}")


@cache
def _cuda_runtime() -> ctypes.CDLL:
    with redirect_stdout(sys.stderr):  # it prints what it cannot find
        onnxruntime.preload_dlls()  # from NVIDIA's wheels, which are on no search path
    try:
        runtime = ctypes.CDLL(f"libcudart.so.{onnxruntime.cuda_version.partition('.')[0]}")
    except OSError as error:
        raise DeviceError(
            f"CUDA's libraries are missing ({error}); install the gpu extra"
        ) from None
    runtime.cudaGetErrorString.restype = ctypes.c_char_p
    return runtime
