"""The one place that imports ONNX Runtime and opens its sessions."""

import os
from pathlib import Path

# Read once, as the library loads; without it the Linux wheels upload usage events.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime import InferenceSession, IOBinding

__all__ = ["DEVICE", "IOBinding", "InferenceSession", "open_session"]

# Covers a host program that loaded the library before this module.
onnxruntime.disable_telemetry_events()

DEVICE = "cpu"


def open_session(graph: Path) -> InferenceSession:
    """A session that computes on its caller's thread. Several threads may run it at once."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a plan per input shape, and shapes never settle
    return InferenceSession(graph, options, providers=["CPUExecutionProvider"])
