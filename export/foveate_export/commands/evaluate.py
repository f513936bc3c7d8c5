"""Score a bundle on a test set: sacreBLEU and chrF."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

EXTRAS = "cpu,train"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        metavar="PATH",
        help="line-aligned files such as test.en and test.de: either one, or their folder",
    )
    parser.add_argument("--precision", choices=["fp32", "int8"], help="default: the bundle's")
    parser.add_argument("--beam-size", type=int, default=1, help="default: 1, greedy")
    parser.add_argument("--length-penalty", type=float, default=1.0, help="default: 1")


def run(args: Namespace) -> None:
    from foveate_export.corpus import find_test_set, read_parallel
    from foveate_export.evaluation import score, translate_lines
    from foveate_runtime import FinishReason, TranslateOptions, Translator

    options = TranslateOptions(beam_size=args.beam_size, length_penalty=args.length_penalty)
    with Translator(args.bundle, precision=args.precision) as translator:
        text = translator.spec.text
        data = read_parallel(*find_test_set(args.data, text.source_language, text.target_language))
        print(
            f"{data.source_file.name} -> {data.target_file.name}: {len(data.sources)} lines, "
            f"{translator.precision}, beam {options.beam_size}",
            flush=True,
        )
        results = translate_lines(translator, data.sources, str(data.source_file), options)
    for each in score([result.text for result in results], data.targets, text.target_language):
        print(f"{each.name:<6}{each.value:6.2f}  {each.signature}")
    if cut := sum(result.finish_reason is FinishReason.LENGTH for result in results):
        print(f"{cut} of the translations stopped at the token limit")
