"""Peak memory and time of each attention pattern, in PyTorch and as an exported graph."""

import multiprocessing
import tempfile
import time
from pathlib import Path

import torch
from torch.export import Dim

from foveate_export.attention.dot_product import join_heads, split_heads
from foveate_export.exporting.fused_attention import FusedAttention
from foveate_export.exporting.saving import WEIGHTS_FILE, save_graphs
from foveate_export.exporting.tracing import trace
from foveate_export.models.layers import Stack
from foveate_export.models.stack_config import StackConfig
from foveate_runtime.sessions import open_sessions
from tests.benchmarks.common import describe_machine, resident_mb

HEADS, WIDTH = 8, 512
FULL = "full score matrix"
CASES = [
    (FULL, 8192),
    ("dense", 8192),
    ("strided", 8192),
    ("window", 4096),
    ("window", 8192),
    ("window", 16384),
    ("global_local", 8192),
    ("linear", 8192),
]


def attention(name):
    def full(query, key, value, lengths):
        query, key, value = (split_heads(each, HEADS) for each in (query, key, value))
        return join_heads((query / 8 @ key.transpose(2, 3)).softmax(-1) @ value)

    def pattern(query, key, value, lengths):
        if name == "dense" and torch.compiler.is_exporting():  # as it is served
            return FusedAttention(HEADS, 1 / 8, lengths)(query, key, value)
        return stack.pattern(lengths, query.shape[1])(query, key, value)

    if name == FULL:
        return full
    stack = Stack(StackConfig(layers=1, feed_forward_width=1, attention=name), decoder=False)
    return pattern


def inputs(length):
    query, key, value = (torch.randn(1, length, WIDTH) for _ in range(3))
    return {"query": query, "key": key, "value": value, "lengths": torch.tensor([length])}


def measure(name, length, graph):
    """In a new process, so that the peak is this call's alone."""
    torch.set_num_threads(1)
    function = attention(name)
    session = graph and open_sessions({"graph": graph}, graph.with_name(WEIGHTS_FILE))["graph"]

    def run(tensors):
        if session:
            return session.run(None, {key: value.numpy() for key, value in tensors.items()})
        return function(**tensors)

    run(inputs(16))
    tensors = inputs(length)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, started = resident_mb("self", "VmRSS"), time.perf_counter()
    run(tensors)
    return f"{resident_mb('self', 'VmHWM') - before:.0f} | {time.perf_counter() - started:.2f}"


def export(name, folder):
    axes = {1: Dim("length")}
    examples = {key: (value, axes if value.dim() > 1 else None) for key, value in inputs(7).items()}
    graph = trace(torch.nn.Module(), attention(name), examples, ["context"])
    return save_graphs({"graph": graph}, folder / name)["graph"]


def main():
    print(describe_machine("torch", "onnxruntime"))
    print("| Attention | Tokens | PyTorch MB | s | ONNX Runtime MB | s |\n" + "| --- " * 6 + "|")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([trace.__module__])
    with tempfile.TemporaryDirectory() as folder, context.Pool(1, maxtasksperchild=1) as pool:
        graphs = {name: export(name, Path(folder)) for name in dict(CASES)}
        for name, length in CASES:
            cells = [pool.apply(measure, (name, length, graph)) for graph in (None, graphs[name])]
            print(f"| {name} | {length} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
