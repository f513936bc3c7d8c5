"""Foveate on CUDA, through gRPC, against CTranslate2 and PyTorch in fp16.

It uses t5-small if the test sets are there, and otherwise a T5 that it trains on a toy language.
"""

import tempfile
from pathlib import Path

import torch
import transformers

from foveate.cli import main as foveate
from tests.benchmarks import common
from tests.benchmarks.translation import page, weights
from tests.benchmarks.translation.__main__ import t5_small
from tests.benchmarks.translation.race import Entrant
from tests.benchmarks.translation.workloads import Subject, compare
from tests.checkpoints import save_t5, sentences
from tests.toy_language import toy_pairs

STEPS, BATCH = 1000, 32


def toy_t5(folder, device):
    pairs = [(source, target.lower()) for source, target in toy_pairs(STEPS * BATCH)]
    text = [*sentences("en"), *(line for pair in pairs[:1000] for line in pair)]
    checkpoint = save_t5(
        folder / "toy-t5", text, d_model=64, d_kv=16, num_heads=4, dropout_rate=0.0
    )
    tokenizer = transformers.T5Tokenizer.from_pretrained(checkpoint, extra_ids=0)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(checkpoint).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    for start in range(0, len(pairs), BATCH):
        sources, targets = map(list, zip(*pairs[start : start + BATCH], strict=True))
        model(
            **tokenizer(sources, text_target=targets, padding=True, return_tensors="pt").to(device)
        ).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(checkpoint)
    tokenizer.save_pretrained(checkpoint)
    foveate(
        [
            "export",
            str(checkpoint),
            "--source=en",
            "--target=de",
            "--prompt=",
            "--no-int8",
            f"--out={folder / 'toy'}",
        ]
    )
    return Subject(
        "toy T5", str(checkpoint), "", folder / "toy", [s for s, _ in pairs], pairs[:3000]
    )


def main():
    parser = common.argument_parser(__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        subject = t5_small(args) if args.data.is_dir() else toy_t5(Path(scratch), args.device)
        converted = weights.for_ctranslate2(subject.checkpoint, "float16")
        shared = {"prompt": subject.prompt, "workers": 1, "threads": 1, "device": args.device}
        peers = [
            [
                Entrant(name, name.split()[0].lower(), shared | {"folder": folder, "batch": size})
                for size in (64, 256, 512)
            ]
            for name, folder in (
                ("CTranslate2 fp16", converted),
                ("transformers fp16", subject.checkpoint),
            )
        ]
        ours = subject.foveate(flags=[f"--device={args.device}", "--precision=fp16"])
        print(torch.cuda.get_device_name() if args.device == "cuda" else "A rehearsal on the CPU")
        rows = [
            row
            for title, beam in (("greedy", 1), ("beam 4", 4))
            for row in compare(
                title, subject, ours, peers, tuning=args.lines or 1024, lines=args.lines, beam=beam
            )
        ]
    print(page.table(rows))


if __name__ == "__main__":
    main()
