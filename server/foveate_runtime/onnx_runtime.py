"""The one place that imports ONNX Runtime."""

import os
from importlib.metadata import distributions

from foveate_runtime.errors import DeviceError

if all(any(distributions(name=wheel)) for wheel in ("onnxruntime", "onnxruntime-gpu")):
    raise DeviceError(
        "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other's files. "
        "Run pip uninstall onnxruntime onnxruntime-gpu, then install the cpu or the gpu extra"
    )

# Read once, as the library loads; without it the Linux wheels upload usage events.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# On a CPU, tiled attention is the slower kind for caches as short as a sentence's.
os.environ["ORT_GQA_DISABLE_FLASH_ATTENTION"] = "1"

import onnxruntime
from onnxruntime import InferenceSession, IOBinding, OrtValue

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "onnxruntime"]

# Covers a host program that loaded the library before this module.
onnxruntime.disable_telemetry_events()
