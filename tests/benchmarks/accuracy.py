"""The server's translations against transformers' `generate`, and int8 against fp32."""

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from foveate import Client
from foveate.commands.demo import build_missing
from foveate.launch import launch_server
from tests.benchmarks import common

ORACLE_LINES = 300


def generate(lines, beam_size):
    tokenizer = AutoTokenizer.from_pretrained(common.CHECKPOINT)
    model = AutoModelForSeq2SeqLM.from_pretrained(common.CHECKPOINT)
    by_length = sorted(set(lines), key=lambda line: (len(line), line))
    translations = {}
    for start in range(0, len(by_length), 10):
        batch = by_length[start : start + 10]
        inputs = tokenizer([common.PROMPT + x for x in batch], padding=True, return_tensors="pt")
        tokens = model.generate(**inputs, num_beams=beam_size, max_new_tokens=256)
        decoded = tokenizer.batch_decode(tokens, skip_special_tokens=True)
        translations.update(zip(batch, decoded, strict=True))
    return [translations[line] for line in lines]


def served(bundle, precision, lines, beam_size, **options):
    with launch_server(bundle, f"--precision={precision}") as server, Client(server.address) as c:
        return common.translate(c, lines, beam_size=beam_size, **options)


def report(name, output, baseline, references):
    same = sum(a == b for a, b in zip(output, baseline, strict=True))
    ours, theirs = (common.bleu(lines, references) for lines in (output, baseline))
    print(f"| {name} | {same} of {len(output)} | {ours:.2f} | {theirs:.2f} |", flush=True)


def main():
    args = common.argument_parser(__doc__).parse_args()
    sources, references = common.load(args.data, "newstest2013", ORACLE_LINES)
    bundle = build_missing(args.models, "en-de")
    print(common.describe_machine("onnxruntime", "transformers"))
    print("| Comparison | Identical lines | sacreBLEU | Baseline's |\n| --- | --- | --- | --- |")
    for beam_size in (1, 4):
        report(
            f"fp32 against transformers, beam {beam_size}, newstest2013",
            served(bundle, "fp32", sources, beam_size, split_sentences=False),
            generate(sources, beam_size),
            references,
        )
    sources, references = common.load(args.data, "newstest2014", args.lines)
    for beam_size in (1, 4):
        int8, fp32 = (served(bundle, each, sources, beam_size) for each in ("int8", "fp32"))
        report(f"int8 against fp32, beam {beam_size}, newstest2014", int8, fp32, references)


if __name__ == "__main__":
    main()
