"""Draw a translator's or a generator's attention, and diagnose faults in a translator."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from foveate_export.commands import add_checkpoint_arguments

EXTRAS = "cpu,train"


def configure(parser: ArgumentParser) -> None:
    add_checkpoint_arguments(parser)
    parser.add_argument(
        "--out", type=Path, default=Path("attention.png"), help="default: %(default)s"
    )
    group = parser.add_argument_group("translators")
    group.add_argument(
        "--data",
        type=Path,
        metavar="PATH",
        help="pairs to measure (default: a run's validation set)",
    )
    group.add_argument("--text", help="the sentence to draw (default: one from the data)")
    group.add_argument(
        "--attention",
        choices=["cross", "encoder", "decoder"],
        default="cross",
        help="default: cross",
    )
    group = parser.add_argument_group("generators")
    group.add_argument("--seed", type=int, default=0, help="default: 0")
    group.add_argument("--image", type=int, default=0, metavar="I", help="of the seed (default: 0)")
    group.add_argument("--class", "--label", dest="label", metavar="NAME", help="or its number")
    group.add_argument("--pixel", type=point, metavar="X,Y", help="default: the centre")


def point(text: str) -> tuple[int, int]:
    across, down = map(int, text.split(","))
    return across, down


def run(args: Namespace) -> None:
    from foveate_export.importers import task_of

    if task_of(args.checkpoint) == "generation":
        _inspect_generator(args)
    else:
        _inspect_translator(args)


def _inspect_generator(args: Namespace) -> None:
    from foveate_export.importers import import_generator
    from foveate_export.inspection.spatial_maps import draw_pixel_attention, pixel_attention
    from foveate_runtime import GenerateOptions

    options = GenerateOptions(seed=args.seed, start=args.image, label=args.label)
    attention = pixel_attention(import_generator(args.checkpoint), options, args.pixel)
    draw_pixel_attention(attention, args.out)
    print(f"Drew where pixel {attention.pixel} attends in {args.out}")


def _inspect_translator(args: Namespace) -> None:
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
