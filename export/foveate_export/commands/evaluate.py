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
        help="a table, one of two files such as test.en and test.de, or their folder",
    )
    parser.add_argument("--precision", choices=["fp32", "int8"], help="default: the bundle's")
    parser.add_argument("--beam-size", type=int, default=1, help="default: 1, greedy")
    parser.add_argument("--length-penalty", type=float, default=1.0, help="default: 1")
    parser.add_argument("--by-length", action="store_true", help="also give BLEU by source length")


def run(args: Namespace) -> None:
    from foveate_export.data.corpus import find_test_set
    from foveate_export.evaluation import length_bands, score, translate_lines
    from foveate_runtime import FinishReason, TranslateOptions, Translator

    options = TranslateOptions(beam_size=args.beam_size, length_penalty=args.length_penalty)
    with Translator(args.bundle, precision=args.precision) as translator:
        language = translator.spec.text.target_language
        data = find_test_set(args.data, translator.spec.text.source_language, language)
        sources, references = zip(*data.read(), strict=True)
        print(
            f"{data.name}: {len(sources)} pairs, {translator.precision}, beam {options.beam_size}",
            flush=True,
        )
        results = translate_lines(translator, sources, str(data.files[0]), options)
    texts = [result.text for result in results]
    for each in score(texts, references, language):
        print(f"{each.name:<6}{each.value:6.2f}  {each.signature}")
    if args.by_length:
        for band, members in length_bands(sources).items():
            bleu, _ = score([texts[i] for i in members], [references[i] for i in members], language)
            print(f"  {band:>12}: BLEU {bleu.value:5.2f} on {len(members)} pairs")
    if cut := sum(result.finish_reason is FinishReason.LENGTH for result in results):
        print(f"{cut} of the translations stopped at the token limit")
