"""A translator in a process of its own, which answers each line of JSON with another.

Optimum runs this file in an environment without Foveate, so each engine imports its own libraries.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path


def batches(lines, size):
    return [lines[start : start + size] for start in range(0, len(lines), size)]


def token_limit(longest_source):
    """Foveate's limit for the batch's longest sentence, or CTranslate2's default if lower."""
    return min(3 * longest_source + 32, 256)


def ctranslate2(folder, prompt, workers, threads, batch, device="cpu"):
    from ctranslate2 import Translator
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()  # a training script leaves it on
    end = json.loads(Path(folder, "config.json").read_text())["eos_token"]
    kind = "int8" if device == "cpu" else "float16"
    translator = Translator(
        folder, device, compute_type=kind, inter_threads=workers, intra_threads=threads
    )

    def translate(lines, beam):
        pending = []
        for part in batches(lines, batch):
            encoded = tokenizer.encode_batch(
                [prompt + line for line in part], add_special_tokens=False
            )
            tokens = [[*each.tokens, end] for each in encoded]
            limit = token_limit(max(map(len, tokens)))
            pending += translator.translate_batch(
                tokens, beam_size=beam, max_decoding_length=limit, asynchronous=True
            )
        best = (each.result().hypotheses[0] for each in pending)
        return tokenizer.decode_batch([[*map(tokenizer.token_to_id, each)] for each in best])

    def by_length(lines):
        lengths = dict(zip(lines, map(len, tokenizer.encode_batch(lines)), strict=True))
        return sorted(lines, key=lengths.get, reverse=True)

    translate.by_length = by_length
    return translate


def generating(load, folder, prompt, workers, threads, batch, device="cpu"):
    import torch
    from transformers import AutoTokenizer

    torch.set_num_threads(threads)
    tokenizer, model = AutoTokenizer.from_pretrained(folder), load(folder, threads, device)

    def generate(beam, inputs):
        limit = token_limit(inputs.input_ids.shape[1])
        return model.generate(**inputs.to(device), num_beams=beam, max_new_tokens=limit).tolist()

    def translate(lines, beam):
        parts = batches([prompt + line for line in lines], batch)
        inputs = [tokenizer(part, padding=True, return_tensors="pt") for part in parts]
        with ThreadPoolExecutor(workers) as pool:
            tokens = [row for part in pool.map(partial(generate, beam), inputs) for row in part]
        return tokenizer.batch_decode(tokens, skip_special_tokens=True)

    return translate


def load_transformers(folder, _, device):
    from transformers import AutoModelForSeq2SeqLM

    dtype = "float32" if device == "cpu" else "float16"
    return AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=dtype).to(device)


def load_optimum(folder, threads, _):
    from onnxruntime import SessionOptions
    from optimum.onnxruntime import ORTModelForSeq2SeqLM

    options = SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # its pools take turns
    return ORTModelForSeq2SeqLM.from_pretrained(folder, session_options=options, use_merged=False)


def foveate(stack, folder, flags=()):
    from foveate import Client
    from foveate.bulk import translate_all
    from foveate.launch import launch_server

    server = stack.enter_context(launch_server(Path(folder), *flags))
    client = stack.enter_context(Client(server.address, timeout=None))

    def translate(lines, beam):
        options = {"model": Path(folder).name, "beam_size": beam}
        if len(lines) == 1:
            return [client.translate(lines[0], **options).text]
        return [each.text for each in translate_all(client, lines, **options)]

    translate.process = server.process.pid
    return translate


def run(translate, lines, beam, order):
    if order == "alone":
        return [translate([line], beam)[0] for line in lines]
    ordered = translate.by_length(lines) if order == "sorted" else lines
    texts = dict(zip(ordered, translate(ordered, beam), strict=True))
    return [texts[line] for line in lines]


def main():
    replies, sys.stdout = sys.stdout, sys.stderr  # libraries print
    with ExitStack() as stack:
        translate = {
            "ctranslate2": ctranslate2,
            "transformers": partial(generating, load_transformers),
            "optimum": partial(generating, load_optimum),
            "foveate": partial(foveate, stack),
        }[sys.argv[1]](**json.loads(sys.argv[2]))
        for job in sys.stdin:
            texts, process = (
                run(translate, **json.loads(job)),
                getattr(translate, "process", os.getpid()),
            )
            print(json.dumps({"texts": texts, "process": process}), file=replies, flush=True)


if __name__ == "__main__":
    main()
