"""Opening graphs on a device, and nowhere else."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.devices import CPU, CUDA_PROVIDER, Device
from foveate_runtime.errors import DeviceError
from foveate_runtime.onnx_runtime import InferenceSession, onnxruntime

Sessions = Mapping[str, InferenceSession]  # by role

CPU_PROVIDER = "CPUExecutionProvider"
# ONNX Runtime keeps arithmetic on shapes on the CPU. Anything else there lacks a CUDA kernel.
SHAPE_OPERATORS = {"Add", "Div", "Max", "Min", "Mod", "Mul", "Neg", "Sub"}
SHAPE_OPERATORS |= {"Cast", "Concat", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
ERRORS_ONLY = 3


def open_sessions(graphs: Mapping[str, Path], weights: Path, device: Device = CPU) -> Sessions:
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
    options.log_severity_level = ERRORS_ONLY
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return {role: _open(path, options, device) for role, path in graphs.items()}


def operators(session: InferenceSession, provider: str | None = None) -> set[str]:
    """Those of the graph that `provider` runs, or all of them."""
    parts = session.get_provider_graph_assignment_info()
    chosen = (part for part in parts if provider in (None, part.ep_name))
    return {node.op_type for part in chosen for node in part.get_nodes()}


def _open(path: Path, options: object, device: Device) -> InferenceSession:
    if device == CPU:
        kept = ["EliminateIdentity"]  # in fp16 graphs, those make a CPU round as a GPU does
        return InferenceSession(
            path, options, [CPU_PROVIDER], disabled_optimizers=kept, enable_fallback=False
        )
    cuda = {
        "device_id": device.number,
        "cudnn_conv_algo_search": "HEURISTIC",  # the default times every algorithm
    }
    # By default a failure of CUDA, now or in any run, would move the session to the CPU.
    session = InferenceSession(
        path, options, providers=[(CUDA_PROVIDER, cuda)], enable_fallback=False
    )
    if CUDA_PROVIDER not in session.get_providers():  # this one it only logs
        raise DeviceError("ONNX Runtime could not load its CUDA provider; its log says why")
    if strays := operators(session, CPU_PROVIDER) - SHAPE_OPERATORS:
        raise DeviceError(f"CUDA has no kernel for {', '.join(sorted(strays))} in {path.name}")
    return session


def padded_tokens(
    rows: Sequence[Sequence[int] | NDArray[np.int32]],
) -> dict[str, NDArray[np.int64]]:
    """The inputs of a graph that reads sequences."""
    lengths = np.array([len(row) for row in rows], np.int64)
    tokens = np.zeros((len(rows), lengths.max()), np.int64)
    for padded, row in zip(tokens, rows, strict=True):
        padded[: len(row)] = row
    return {"tokens": tokens, "lengths": lengths}


def input_types(session: InferenceSession) -> dict[str, np.dtype[np.generic]]:
    names = {each.name: each.type[len("tensor(") : -1] for each in session.get_inputs()}
    return {name: np.dtype("float32" if kind == "float" else kind) for name, kind in names.items()}
