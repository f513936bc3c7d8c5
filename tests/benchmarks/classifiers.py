"""Classifiers through gRPC, against plain ONNX Runtime loops in-process."""

import io
import re
import time
from argparse import ArgumentParser
from functools import partial
from pathlib import Path

import numpy as np
import transformers
from PIL import Image

from foveate import Client
from foveate.bulk import classify_all
from foveate.commands.demo import SOURCES, build_missing
from foveate.launch import launch_server
from foveate_export.data.labelled import LabelledData
from foveate_export.exporting.classifier import export_classifier
from foveate_export.exporting.samples import Sample
from foveate_export.importers import import_classifier
from foveate_runtime import Bundle
from foveate_runtime.cores import usable_cores
from tests.benchmarks import common, plain_onnx
from tests.benchmarks.plain_loops import OnnxLoop, peak_mb, resident_mb
from tests.benchmarks.translation.engines import batches

[DISTILBERT] = SOURCES["sentiment"]
VIT = "google/vit-base-patch16-224"
CORES = usable_cores()
MEMORY_INPUTS = 32
ROUNDS = 4  # the engines take turns, so that a machine's drift falls on all alike


def served(address, model, inputs):
    with Client(address) as client:
        [labels] = (each.labels for each in client.list_models() if each.name == model)
        return [labels.index(e.label) for e in classify_all(client, inputs, model=model, top_k=1)]


def compare(title, bundle, graph, prepare, settings, inputs, truths=None):
    """`settings` are the plain loop's: workers and batch size."""
    engines, memory = {}, {}
    for workers, size in settings:
        name = f"ONNX Runtime, {workers} x {CORES // workers} threads, batches of {size}"
        loop = OnnxLoop(graph, workers, CORES // workers)
        memory[name] = peak_mb(loop, [*map(prepare, batches(inputs[:MEMORY_INPUTS], size))])
        engines[name] = lambda part, loop=loop, size=size: loop(batches(part, size), prepare)
    with launch_server(bundle, "--precision=int8") as server:
        ours = "Foveate, through gRPC"
        engines[ours] = partial(served, server.address, bundle.name)
        seconds, answers = dict.fromkeys(engines, 0), {name: [] for name in engines}
        for engine in engines.values():
            engine(inputs[:4])
        for part in np.array_split(np.arange(len(inputs)), ROUNDS):
            for name, engine in engines.items():
                started = time.perf_counter()
                answers[name] += engine([inputs[index] for index in part])
                seconds[name] += time.perf_counter() - started
        memory[ours] = resident_mb(server.process.pid, "VmHWM")
    default = Bundle(bundle).manifest.default_precision
    print(f"\n{len(inputs)} {title}, in int8 (the bundle's default is {default})\n")
    print("| Engine | Inputs/s | Foveate's ratio | Accuracy | Peak MB |\n" + "| --- " * 5 + "|")
    for name, taken in seconds.items():
        correct = f"{np.equal(answers[name], truths).mean():.1%}" if truths else ""
        speed, ratio = len(inputs) / taken, taken / seconds[ours]
        print(
            f"| {name} | {speed:.1f} | {ratio:.2f} | {correct} | {memory[name]:.0f} |", flush=True
        )


def texts(args, workload):
    tokenizer = transformers.AutoTokenizer.from_pretrained(DISTILBERT)
    examples = LabelledData(args.data / "imdb", "text").test_set().read()
    bundle, graph = build_missing(args.models, "sentiment"), plain_onnx.text_graph(DISTILBERT)

    def prepare(batch):
        encoded = tokenizer(batch, padding=True, return_tensors="np")
        return {name: encoded[name] for name in ("input_ids", "attention_mask")}

    def one_window(text):
        """The plain loop cannot read further, and both sides must read the same tokens."""
        cut = tokenizer(text, truncation=True, return_offsets_mapping=True)
        return text[: cut.offset_mapping[-2][1]]

    if workload == "sentences":
        openings = [re.split(r"(?<=[.!?]) ", each.content)[0][:200] for each in examples[:2048]]
        settings = [(CORES, 1), (CORES, 4), (CORES, 16)]
        compare("first sentences of reviews", bundle, graph, prepare, settings, openings)
        return
    chosen = examples[: args.reviews]
    reviews = [one_window(each.content) for each in chosen]
    truths = [int(each.label == "pos") for each in chosen]
    compare("reviews", bundle, graph, prepare, [(1, 16), (CORES, 1)], reviews, truths)
    with launch_server(bundle, "--precision=fp32") as server:
        exact = served(server.address, bundle.name, reviews)
    print(f"\nFoveate's accuracy in fp32: {np.equal(exact, truths).mean():.1%}")


def images(args, workload):
    examples = LabelledData(args.data / "cifar10", "image").test_set().read()
    files = [each.content for each in examples]

    def opened(batch):
        return [Image.open(io.BytesIO(each)).convert("RGB") for each in batch]

    if workload == "cnn":  # it has no other export, so the loop runs the bundle's own graph
        bundle = build_missing(args.models, "cifar10")
        graph, prepare = bundle / "fp32/classifier.onnx", lambda b: {"pixels": np.stack(opened(b))}
        compare("images, CNN", bundle, graph, prepare, [(CORES, 1), (CORES, 16)], files)
        return
    bundle = Path("build/vit")
    if not bundle.exists():
        export_classifier(import_classifier(VIT), bundle, sample=Sample("cifar10", files[-16:]))
    processor = transformers.ViTImageProcessorPil.from_pretrained(VIT)

    def prepare(batch):
        return dict(processor(opened(batch), return_tensors="np"))

    settings = [(CORES, 1), (CORES, 4)]
    compare("images, ViT-Base", bundle, plain_onnx.image_graph(VIT), prepare, settings, files[:96])


def main():
    workloads = {"reviews": texts, "sentences": texts, "cnn": images, "vit": images}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=workloads, default=workloads)
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/data"), help="holds imdb and cifar10"
    )
    parser.add_argument("--models", type=Path, default=Path("models"))
    parser.add_argument("--reviews", type=int, default=512)
    args = parser.parse_args()
    print(common.describe_machine("onnxruntime"))
    for name in args.only:
        workloads[name](args, name)


if __name__ == "__main__":
    main()
