"""Greedy throughput on newstest2014: Foveate through gRPC against CTranslate2 in-process."""

import time
from pathlib import Path
from typing import NamedTuple

import ctranslate2
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from foveate import Client
from foveate.commands.demo import build_missing
from foveate.launch import launch_server
from foveate_runtime.cores import usable_cores
from tests.benchmarks import common

BATCH_SIZES = (8, 16, 32, 64, 128)
TUNING_LINES = 512


class Setting(NamedTuple):
    workers: int
    batch_size: int

    def __str__(self):
        threads = usable_cores() // self.workers
        return f"{self.workers} workers x {threads} threads, batches of {self.batch_size}"


class Peer:
    """CTranslate2 int8, given batches in arrival order and all of them at once."""

    def __init__(self, folder, setting):
        self.batch_size = setting.batch_size
        self.tokenizer = Tokenizer.from_file(hf_hub_download(common.CHECKPOINT, "tokenizer.json"))
        self.translator = ctranslate2.Translator(
            str(folder),
            compute_type="int8",
            inter_threads=setting.workers,
            intra_threads=usable_cores() // setting.workers,
        )

    def translate(self, lines):
        pending = []
        for start in range(0, len(lines), self.batch_size):
            texts = [common.PROMPT + line for line in lines[start : start + self.batch_size]]
            batch = [each.tokens for each in self.tokenizer.encode_batch(texts)]
            # Foveate's limit for the batch's longest sentence, or its own default if lower.
            limit = min(3 * max(map(len, batch)) + 32, 256)
            pending += self.translator.translate_batch(
                batch, beam_size=1, max_decoding_length=limit, asynchronous=True
            )
        best = (each.result().hypotheses[0] for each in pending)
        return self.tokenizer.decode_batch([[*map(self.tokenizer.token_to_id, h)] for h in best])


def timed(translate, lines):
    translate(lines[:8])  # warm-up
    started = time.perf_counter()
    translations = translate(lines)
    return len(lines) / (time.perf_counter() - started), translations


def tune_peer(folder, lines):
    """The best batch size with a worker on each core, then the best split of cores at that size."""
    speeds = {}

    def fastest(settings):
        for setting in settings:
            speeds[setting], _ = timed(Peer(folder, setting).translate, lines)
            print(f"  {setting}: {speeds[setting]:.1f} sentences/s", flush=True)
        return max(speeds, key=speeds.get)

    cores = usable_cores()
    best = fastest(Setting(cores, size) for size in BATCH_SIZES)
    return fastest(Setting(n, best.batch_size) for n in range(1, cores) if cores % n == 0)


def main():
    args = common.argument_parser(__doc__).parse_args()
    sources, references = common.load(args.data, "newstest2014", args.lines)
    tuning, _ = common.load(args.data, "newstest2013")
    bundle = build_missing(args.models, "en-de")
    peer_folder = Path("build/ctranslate2-t5-small")
    if not (peer_folder / "model.bin").exists():
        converter = ctranslate2.converters.TransformersConverter(common.CHECKPOINT)
        converter.convert(str(peer_folder), quantization="int8", force=True)

    print(common.describe_machine("onnxruntime", "ctranslate2"))
    print("Tuning CTranslate2 on newstest2013", flush=True)
    count = min(TUNING_LINES, len(sources))
    setting = tune_peer(peer_folder, tuning[:: len(tuning) // count][:count])
    peer_speed, peer_output = timed(Peer(peer_folder, setting).translate, sources)

    started = time.perf_counter()
    with launch_server(bundle) as server, Client(server.address) as client:
        [model] = client.list_models()
        ready = time.perf_counter() - started
        speed, output = timed(lambda lines: common.translate(client, lines), sources)
        memory = common.resident_mb(server.process.pid, "VmHWM")

    print(f"\nnewstest2014, {len(sources)} lines, greedy\n")
    print("| Engine | Sentences/s | Ratio | sacreBLEU |\n| --- | --- | --- | --- |")
    for name, rate, lines in (
        (f"CTranslate2 int8, in-process, {setting}", peer_speed, peer_output),
        (f"Foveate {model.precision}, through gRPC, default settings", speed, output),
    ):
        quality = common.bleu(lines, references)
        print(f"| {name} | {rate:.1f} | {rate / peer_speed:.2f} | {quality:.2f} |")
    print(f"\nThe server was ready in {ready:.1f} s, and peaked at {memory:.0f} MB resident.")


if __name__ == "__main__":
    main()
