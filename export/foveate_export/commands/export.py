"""Turn a training run, or a pretrained checkpoint, into a verified ONNX bundle."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from foveate_export.commands import add_checkpoint_arguments

if TYPE_CHECKING:
    from foveate_runtime.manifest import Manifest, Precision

EXTRAS = "cpu,train"


def configure(parser: ArgumentParser) -> None:
    add_checkpoint_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="folder to write")
    parser.add_argument(
        "--sample",
        type=Path,
        metavar="PATH",
        help="texts, one a line, or a folder of images, on which int8 and fp16 must follow fp32 "
        "(default: a run's validation set, or a built-in one)",
    )
    parser.add_argument(
        "--no-int8", action="store_true", help="leave out the graphs for a CPU's speed"
    )
    parser.add_argument("--no-fp16", action="store_true", help="leave out the graphs for CUDA")


def run(args: Namespace) -> None:
    from foveate_export.importers import task_of

    task = task_of(args.checkpoint)
    if task != "translation" and (args.source or args.target or args.prompt):
        raise ValueError(f"{args.checkpoint} is a {task} model, and takes no languages or prompt")
    manifest = EXPORTS[task](args)
    for precision, variant in manifest.variants.items():
        print(f"{precision}: relative error against PyTorch {variant.parity_error:.2g}")
        if gate := variant.gate:
            verdict = "passed" if gate.passed else "failed"
            print(
                f"{precision}: {verdict} the gate: "
                f"{gate.metric} is {gate.score}, and must reach {gate.threshold}"
            )
        elif precision != "fp32":
            print(f"{precision}: not gated; give a --sample of source sentences")
    print(f"Wrote {args.out}, which runs in {manifest.default_precision} on a CPU.")


def _reduced(args: Namespace) -> list[Precision]:
    from foveate_export.exporting.bundling import REDUCED

    return [precision for precision in REDUCED if not getattr(args, f"no_{precision}")]


def _export_translator(args: Namespace) -> Manifest:
    from foveate_export.exporting.samples import read_text_sample, validation_sentences
    from foveate_export.exporting.translator import export_translator
    from foveate_export.importers import import_translator

    sample = read_text_sample(args.sample) if args.sample else None
    model = import_translator(args.checkpoint, args.source, args.target, args.prompt)
    sample = sample or validation_sentences(Path(args.checkpoint), model.source_language)
    return export_translator(model, args.out, sample=sample, reduced=_reduced(args))


def _export_classifier(args: Namespace) -> Manifest:
    from foveate_export.exporting import samples
    from foveate_export.exporting.classifier import export_classifier
    from foveate_export.importers import import_classifier

    model = import_classifier(args.checkpoint)
    if args.sample is None:
        sample = samples.validation_examples(Path(args.checkpoint), model.kind)
    elif model.kind == "image":
        sample = samples.read_image_sample(args.sample)
    else:
        sample = samples.read_text_sample(args.sample)
    return export_classifier(model, args.out, sample=sample, reduced=_reduced(args))


def _export_generator(args: Namespace) -> Manifest:
    from foveate_export.exporting.generator import export_generator
    from foveate_export.importers import import_generator

    if args.sample:
        raise ValueError(f"{args.checkpoint} is a generator, and draws its own sample")
    return export_generator(import_generator(args.checkpoint), args.out, reduced=_reduced(args))


EXPORTS = {
    "translation": _export_translator,
    "classification": _export_classifier,
    "generation": _export_generator,
}
