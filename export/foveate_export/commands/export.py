"""Turn a training run, or a T5 or Marian checkpoint, into a verified ONNX bundle."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from foveate_export.commands import add_checkpoint_arguments

EXTRAS = "cpu,train"


def configure(parser: ArgumentParser) -> None:
    add_checkpoint_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="folder to write")
    parser.add_argument(
        "--sample",
        type=Path,
        metavar="FILE",
        help="source sentences, one a line, on which int8 must follow fp32 "
        "(default: a run's validation set, or a built-in one)",
    )
    parser.add_argument("--no-int8", action="store_true", help="export fp32 alone")


def run(args: Namespace) -> None:
    from foveate_export.exporting.gate import read_sample, validation_sample
    from foveate_export.exporting.translator import export_translator
    from foveate_export.importers import import_translator

    sample = read_sample(args.sample) if args.sample else None
    model = import_translator(args.checkpoint, args.source, args.target, args.prompt)
    sample = sample or validation_sample(Path(args.checkpoint), model.source_language)
    manifest = export_translator(model, args.out, sample=sample, int8=not args.no_int8)

    for precision, variant in manifest.variants.items():
        print(f"{precision}: relative error against PyTorch {variant.parity_error:.2g}")
        if gate := variant.gate:
            verdict = "passed" if gate.passed else "failed"
            print(
                f"{precision}: {verdict} the gate: "
                f"{gate.metric} is {gate.score}, and must reach {gate.threshold}"
            )
        elif precision != "fp32":
            print(f"{precision}: not gated; give a --sample of {model.source_language} sentences")
    print(f"Wrote {args.out}, which runs in {manifest.default_precision} by default.")
