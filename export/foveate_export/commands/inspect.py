"""Draw a translator's attention, and diagnose faults in its training."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from foveate_export.commands import add_checkpoint_arguments

EXTRAS = "cpu,train"


def configure(parser: ArgumentParser) -> None:
    add_checkpoint_arguments(parser)
    parser.add_argument(
        "--data",
        type=Path,
        metavar="PATH",
        help="pairs to measure (default: a run's validation set)",
    )
    parser.add_argument("--text", help="the sentence to draw (default: one from the data)")
    parser.add_argument(
        "--attention",
        choices=["cross", "encoder", "decoder"],
        default="cross",
        help="default: cross",
    )
    parser.add_argument(
        "--out", type=Path, default=Path("attention.png"), help="default: %(default)s"
    )


def run(args: Namespace) -> None:
    from foveate_export.data.batches import Examples
    from foveate_export.data.corpus import find_test_set
    from foveate_export.importers import import_translator
    from foveate_export.inspection.heat_maps import attention_map, draw_heat_maps
    from foveate_export.inspection.measures import measure
    from foveate_export.inspection.report import report

    model = import_translator(args.checkpoint, args.source, args.target, args.prompt)
    validation = Path(args.checkpoint, f"valid.{model.source_language}")
    data = args.data or (validation if validation.is_file() else None)
    text = args.text
    if data:
        pairs = find_test_set(data, model.source_language, model.target_language).read()
        examples = Examples(pairs, model)
        sources = [pairs[index][0] for index in examples.kept]
        measures = measure(model.network, examples)
        print(report(measures, sources))
        if text is None and measures.entropy.numel():
            text = sorted(sources, key=len)[len(sources) // 2]
    elif text is None:
        raise ValueError("give --data to measure, --text to draw, or both")
    if text is not None:
        attention = attention_map(model, text, args.attention)
        draw_heat_maps(attention, args.out)
        print(f"\n{text}\n-> {attention.translation}\nDrew its attention in {args.out}")
