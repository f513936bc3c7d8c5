"""Documents through gRPC: paragraphs against lines, a glossary, and a megabyte of text."""

import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, product

from foveate import Client, FoveateError
from foveate.commands.demo import build_missing
from foveate.launch import launch_server
from tests.benchmarks import common
from tests.benchmarks.plain_loops import resident_mb

PARAGRAPH = 10
GLOSSARY_LINES = 200
LEAST_DICE = 0.3


def in_paragraphs(lines):
    return [" ".join(lines[at : at + PARAGRAPH]) for at in range(0, len(lines), PARAGRAPH)]


def paragraphs(args, client, _):
    """Both are scored against the same paragraphs of references."""
    sources, references = common.load(args.data, "newstest2014", args.lines)
    by_line = common.translate(client, sources)
    whole = common.translate(client, in_paragraphs(sources))
    print(f"\nnewstest2014: {common.bleu(by_line, references):.2f} sacreBLEU over lines")
    for name, output in (("line by line", in_paragraphs(by_line)), ("as paragraphs", whole)):
        print(
            f"  over paragraphs, sent {name}: {common.bleu(output, in_paragraphs(references)):.2f}"
        )


def words(line):
    return set(re.findall(r"\w+", line))


def build_glossary(pairs, chosen):
    """Pairs of words that are each other's best by Dice's coefficient, in every reference."""
    bags = [(words(source.lower()), words(reference)) for source, reference in pairs]
    sources, targets = (Counter(chain(*side)) for side in zip(*bags, strict=True))
    together = Counter(chain.from_iterable(product(*each) for each in bags))
    usable = {}  # the words in every chosen reference whose source has the word
    for source, reference in (bags[index] for index in chosen):
        for word in source:
            usable[word] = usable.get(word, reference) & reference

    def dice(word, target):
        return 2 * together[word, target] / (sources[word] + targets[target])

    best = {w: max(sorted(ts), key=lambda t, w=w: dice(w, t)) for w, ts in usable.items() if ts}
    rivals = {}  # the strongest claim of any source word on each translation
    for word, target in together:
        rivals[target] = max(rivals.get(target, (0, "")), (dice(word, target), word))
    best = {word: target for word, target in best.items() if rivals[target][1] == word}
    return {
        w: t
        for w, t in best.items()
        if len(w) >= 5 and sources[w] >= 2 and dice(w, t) >= LEAST_DICE
    }


def glossary(args, client, _):
    pairs = list(zip(*common.load(args.data, "newstest2013"), strict=True))
    chosen = range(0, len(pairs), len(pairs) // GLOSSARY_LINES)
    terms = build_glossary(pairs, chosen)
    sources, references = zip(*(pairs[index] for index in chosen), strict=True)
    required = [[terms[w] for w in words(line.lower()) if w in terms] for line in sources]
    print(f"\n{len(sources)} lines of newstest2013, and a glossary of {len(terms)} terms\n")
    print("| Search | Required terms present | sacreBLEU |\n| --- | --- | --- |")
    for name, options in (
        ("greedy", {}),
        ("beam 4", {"beam_size": 4}),
        ("with the glossary", {"glossary": terms}),
    ):
        output = common.translate(client, sources, **options)
        present = [
            term in line for line, each in zip(output, required, strict=True) for term in each
        ]
        print(
            f"| {name} | {sum(present)} of {len(present)} | {common.bleu(output, references):.2f} |"
        )


def timed(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def size(args, client, server):
    """Every size is the same 100 KB of news, repeated."""
    news = "\n\n".join(in_paragraphs(common.load(args.data, "newstest2014")[0]))[:100_000]
    print("\n| Document | Seconds | Peak MB | A short call behind it, seconds |")
    print("| --- | --- | --- | --- |")
    for copies in (1, 10):
        with ThreadPoolExecutor() as pool:
            text = "\n\n".join([news] * copies)
            long = pool.submit(timed, lambda text=text: client.translate(text, model="en-de"))
            time.sleep(3)
            short = timed(lambda: client.translate("Good morning.", model="en-de"))
        memory = resident_mb(server.process.pid, "VmHWM")
        print(f"| {len(text) / 1e6:.1f} MB | {long.result():.1f} | {memory:.0f} | {short:.2f} |")
    started = time.perf_counter()
    try:
        client.translate(news * 21, model="en-de")
    except FoveateError as error:
        print(f"\nRefused in {time.perf_counter() - started:.3f} s: {error}")


def main():
    parts = {each.__name__: each for each in (paragraphs, glossary, size)}
    parser = common.argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    print(common.describe_machine("onnxruntime"))
    for name in args.only:
        with (
            launch_server(build_missing(args.models, "en-de")) as server,
            Client(server.address) as client,
        ):
            parts[name](args, client, server)


if __name__ == "__main__":
    main()
