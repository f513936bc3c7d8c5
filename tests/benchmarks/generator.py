"""The generator through gRPC, against the same one in eager PyTorch. Both sides make PNG files."""

import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from foveate import Client
from foveate.commands.demo import build_missing
from foveate.launch import launch_server
from foveate_runtime import Bundle
from foveate_runtime.cores import usable_cores
from tests.benchmarks import common
from tests.benchmarks.plain_loops import eager_generator, peak_mb, resident_mb

CORES = usable_cores()
ROUNDS = 4  # the engines take turns, so that a machine's drift falls on all alike
BATCH_SIZES = (4, 8, 16, 32, 64, 128, 256)


def served(address, per_call, count):
    with Client(address) as client, ThreadPoolExecutor(16) as pool:
        size = per_call or count
        calls = pool.map(
            lambda seed: client.generate(model="sagan", seed=seed, count=size), range(count // size)
        )
        assert sum(len(each.images) for each in calls) == count


def seconds(engine, count):
    started = time.perf_counter()
    engine(count)
    return time.perf_counter() - started


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, default=Path("models"))
    args = parser.parse_args()
    print(common.describe_machine("onnxruntime", "torch"))
    bundle = build_missing(args.models, "sagan")
    loops = {
        f"PyTorch, {workers} x {CORES // workers} threads, batches of {size}": partial(
            eager_generator, workers, CORES // workers, size
        )
        for workers in {1, CORES}
        for size in BATCH_SIZES
    }
    best = min(loops, key=lambda name: min(seconds(loops[name], 512) for _ in range(2)))
    with launch_server(bundle) as default, launch_server(bundle, "--precision=fp32") as exact:
        precision = Bundle(bundle).manifest.default_precision
        engines = {
            best: loops[best],
            f"Foveate {precision}, one call": partial(served, default.address, None),
            f"Foveate {precision}, 16 callers, 4 images a call": partial(
                served, default.address, 4
            ),
            f"Foveate {precision}, 16 callers, 1 image a call": partial(served, default.address, 1),
            "Foveate fp32, one call": partial(served, exact.address, None),
        }
        taken = dict.fromkeys(engines, 0)
        for _ in range(ROUNDS):
            for name, engine in engines.items():
                taken[name] += seconds(engine, 2048)
        ours = resident_mb(default.process.pid, "VmHWM")
    theirs = peak_mb(loops[best], 512)
    print(f"\nPeak MB: PyTorch {theirs:.0f}, Foveate {precision} {ours:.0f}")
    print("\n| Engine | Images/s | Ratio |\n| --- | --- | --- |")
    for name, total in taken.items():
        print(f"| {name} | {ROUNDS * 2048 / total:.0f} | {taken[best] / total:.2f} |")


if __name__ == "__main__":
    main()
