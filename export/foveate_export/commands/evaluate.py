"""Score a bundle on a test set: by sacreBLEU, by accuracy or by FD-DINOv2, as its task needs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from foveate_runtime import Classifier, Generator, Translator

EXTRAS = "cpu,train"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        metavar="PATH",
        help="a test set, or a folder that holds one, laid out as for training",
    )
    parser.add_argument(
        "--precision", choices=["fp32", "fp16", "int8"], help="default: the bundle's"
    )
    group = parser.add_argument_group("translators")
    group.add_argument("--beam-size", type=int, default=1, help="default: 1, greedy")
    group.add_argument("--length-penalty", type=float, default=1.0, help="default: 1")
    group.add_argument("--by-length", action="store_true", help="also give BLEU by source length")
    group = parser.add_argument_group("classifiers and generators")
    group.add_argument("--input-column", metavar="NAME", help="default: text or image")
    group.add_argument("--label-column", metavar="NAME", help="default: label")
    group = parser.add_argument_group("generators")
    group.add_argument(
        "--count", type=int, default=2000, metavar="N", help="most images in a set (default: 2000)"
    )
    group.add_argument(
        "--classifier", type=Path, metavar="BUNDLE", help="see if it finds each image's class"
    )


def run(args: Namespace) -> None:
    from foveate_runtime import Classifier, Translator, load_model

    with load_model(args.bundle, precision=args.precision) as model:
        if isinstance(model, Translator):
            _score_translator(model, args)
        elif isinstance(model, Classifier):
            _score_classifier(model, args)
        else:
            _score_generator(model, args)


def _score_translator(translator: Translator, args: Namespace) -> None:
    from foveate_export.data.corpus import find_test_set
    from foveate_export.evaluation.running import translate_lines
    from foveate_export.evaluation.translation import length_bands, score
    from foveate_runtime import FinishReason, TranslateOptions

    options = TranslateOptions(beam_size=args.beam_size, length_penalty=args.length_penalty)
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
    if cut := sum(result.finish_reason is not FinishReason.END for result in results):
        print(f"{cut} of the translations were stopped, at the token limit or in a loop")


def _score_classifier(classifier: Classifier, args: Namespace) -> None:
    from foveate_export.data.labelled import LabelledData
    from foveate_export.data.labels import match_labels
    from foveate_export.evaluation.classification import Confusion
    from foveate_export.evaluation.running import classify_inputs
    from foveate_runtime import ClassifyOptions

    kind, labels = classifier.spec.input.kind, classifier.spec.labels
    data = LabelledData(args.data, kind, args.input_column, args.label_column).test_set()
    inputs, names, places = zip(*data.read(), strict=True)
    truths = [labels[index] for index in match_labels(names, labels)]
    print(f"{data.name}: {len(inputs)} {kind}s, {classifier.precision}", flush=True)
    results = classify_inputs(classifier, inputs, places.__getitem__, ClassifyOptions(top_k=1))
    confusion = Confusion(truths, [result.label for result in results])
    print(f"accuracy {confusion.accuracy:.2%}\nmacro-F1 {confusion.macro_f1:.2%}\n\n{confusion}")


def _score_generator(generator: Generator, args: Namespace) -> None:
    from foveate_export.data.labelled import LabelledData, at_most
    from foveate_export.data.pictures import shrink, square
    from foveate_export.evaluation import generation
    from foveate_runtime import GenerateOptions

    data = LabelledData(args.data, "image", args.input_column, with_labels=False).test_set()
    real = at_most(data.read(), 2 * max(1, args.count))
    if (count := len(real) // 2) <= generation.NEIGHBOURS:
        raise ValueError(f"each set needs over {generation.NEIGHBOURS} images, and has {count}")
    files = [shrink(each, square(generator.spec.image_size)).as_bytes() for each in real]
    print(f"{data.name}: {count} images in each set, {generator.precision}", flush=True)
    images = generator.generate(GenerateOptions(seed=0, count=count))
    if args.classifier:
        share = generation.recognised(images, args.classifier)
        print(f"{args.classifier} finds the requested class in {share:.1%}", flush=True)
    sets = {
        "generated": [each.png for each in images],
        "real, held back": files[count : 2 * count],
        "untrained": generation.untrained_images(generator.bundle, count),
    }
    features = generation.FeatureExtractor()
    reference = features(files[:count])
    print(f"{'':<16}FD-DINOv2  precision  recall")
    for name, members in sets.items():
        distance, precision, recall = generation.compare(features(members), reference)
        print(f"{name:<16}{distance:9.1f}{precision:11.2f}{recall:8.2f}", flush=True)
