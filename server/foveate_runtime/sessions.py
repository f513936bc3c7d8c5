"""The one place that imports ONNX Runtime and opens its sessions."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Read once, as the library loads; without it the Linux wheels upload usage events.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime import InferenceSession

__all__ = ["DEVICE", "InferenceSession", "open_sessions", "padded_tokens"]

# Covers a host program that loaded the library before this module.
onnxruntime.disable_telemetry_events()

DEVICE = "cpu"


def open_sessions(graphs: Mapping[str, Path], weights: Path) -> dict[str, InferenceSession]:
    """Sessions that compute on their caller's thread. Several threads may run one at once."""
    options = onnxruntime.SessionOptions()
    # Given a path, ONNX Runtime would map the file, and copying a new bundle over it would change
    # a running model. Given the bytes, it keeps its own copy.
    content = weights.read_bytes()
    options.add_external_initializers_from_files_in_memory(
        [weights.name], [content], [len(content)]
    )
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a plan per input shape, and shapes never settle
    return {
        role: InferenceSession(path, options, providers=["CPUExecutionProvider"])
        for role, path in graphs.items()
    }


def padded_tokens(
    rows: Sequence[Sequence[int] | NDArray[np.int32]],
) -> dict[str, NDArray[np.int64]]:
    """The inputs of a graph that reads sequences."""
    lengths = np.array([len(row) for row in rows], np.int64)
    tokens = np.zeros((len(rows), lengths.max()), np.int64)
    for padded, row in zip(tokens, rows, strict=True):
        padded[: len(row)] = row
    return {"tokens": tokens, "lengths": lengths}
