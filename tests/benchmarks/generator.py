"""The generator through gRPC, against the same one in eager PyTorch. Both sides make PNG files."""

import io
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch
from PIL import Image

from foveate import Client
from foveate.commands.demo import SOURCES, build_missing
from foveate.launch import launch_server
from foveate_export.importers import import_generator
from foveate_export.models.sagan import as_levels
from foveate_runtime import Bundle
from foveate_runtime.cores import usable_cores
from tests.benchmarks import common

CORES = usable_cores()
ROUNDS = 4  # the engines take turns, so that a machine's drift falls on all alike
BATCH_SIZES = (4, 8, 16, 32, 64, 128, 256)


def eager(network, workers, batch_size, count):
    @torch.inference_mode()
    def make(size):
        torch.set_num_threads(CORES // workers)
        config = network.config
        images = network(torch.randn(size, config.latent_size), torch.arange(size) % config.classes)
        for pixels in as_levels(images).byte().numpy():
            Image.fromarray(pixels).save(io.BytesIO(), "PNG")

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(make, [batch_size] * (count // batch_size)))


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
    bundle, network = (
        build_missing(args.models, "sagan"),
        import_generator(*SOURCES["sagan"]).network,
    )
    loops = {
        f"PyTorch, {workers} x {CORES // workers} threads, batches of {size}": partial(
            eager, network, workers, size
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
    print("\n| Engine | Images/s | Ratio |\n| --- | --- | --- |")
    for name, total in taken.items():
        print(f"| {name} | {ROUNDS * 2048 / total:.0f} | {taken[best] / total:.2f} |")


if __name__ == "__main__":
    main()
