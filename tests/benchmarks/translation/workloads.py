"""What is compared. Each workload tunes its peers on one set of lines, and reports on another."""

from pathlib import Path
from typing import NamedTuple

from foveate.launch import launch_server
from foveate_runtime.cores import usable_cores
from tests.benchmarks import common
from tests.benchmarks.plain_loops import resident_mb
from tests.benchmarks.translation import poisson, weights
from tests.benchmarks.translation.page import Row
from tests.benchmarks.translation.race import Entrant, fastest, race

CORES = usable_cores()
CTRANSLATE2, FOVEATE = "CTranslate2 int8", "Foveate"


class Subject(NamedTuple):
    """A model, and its data."""

    name: str
    checkpoint: str
    prompt: str
    bundle: Path
    tuning: list[str]
    test: list[tuple[str, str]]

    def foveate(self, order="arrival", flags=()):
        return Entrant(FOVEATE, "foveate", {"folder": str(self.bundle), "flags": flags}, order)

    def settings(self, folder, sizes):
        """A worker on each core at every batch size, and fewer workers at the middle one."""
        splits = [(CORES, size) for size in sizes]
        splits += [(n, sizes[len(sizes) // 2]) for n in range(1, CORES) if CORES % n == 0]
        shared = {"folder": folder, "prompt": self.prompt}
        return [shared | {"workers": n, "threads": CORES // n, "batch": size} for n, size in splits]

    def ctranslate2(self, sizes, order="arrival"):
        name = CTRANSLATE2 + {"sorted": ", sorted by length"}.get(order, "")
        settings = self.settings(weights.for_ctranslate2(self.checkpoint), sizes)
        return [Entrant(name, "ctranslate2", each, order) for each in settings]


def spread(items, count):
    """So many, evenly drawn, in their order."""
    count = min(count or len(items), len(items))
    return [items[index * len(items) // count] for index in range(count)]


def compare(title, subject, ours, peers, *, tuning, lines=None, beam=1):
    """`peers` has, for each peer, the settings to choose from."""
    sources, references = zip(*spread(subject.test, lines), strict=True)
    title = f"{subject.name}, {title}" + f", {len(sources)} lines" * (
        len(sources) < len(subject.test)
    )
    print(title, flush=True)
    tuned = [fastest(choices, spread(subject.tuning, tuning), beam) for choices in [*peers, [ours]]]
    finishes = race([each.entrant for each in tuned], sources, beam, [each.speed for each in tuned])
    return [
        Row(
            title,
            each.entrant.name,
            str(each.entrant),
            each.speed,
            None if each.entrant is ours else finishes[-1].speed / each.speed,
            common.bleu(each.texts, references),
            each.peak_mb,
        )
        for each in finishes
    ]


def greedy(subject, tuning=768, lines=None, sizes=(16, 32, 64, 128)):
    peers = [subject.ctranslate2(sizes), subject.ctranslate2(sizes[1:], "sorted")]
    return compare("greedy", subject, subject.foveate(), peers, tuning=tuning, lines=lines)


def beam(subject):
    peers = [subject.ctranslate2((16, 32, 64))]
    return compare("beam 4", subject, subject.foveate(), peers, tuning=256, beam=4)


def one_caller(subject):
    peers = [subject.ctranslate2((1,), "alone")]
    return compare("one caller", subject, subject.foveate("alone"), peers, tuning=20, lines=200)


def frameworks(subject):
    def choices(name, folder, **more):
        return [
            Entrant(name, name.split()[0].lower(), each, **more)
            for each in subject.settings(folder, (8, 16, 32))
        ]

    optimum = weights.for_optimum(subject.checkpoint)
    peers = [
        choices("transformers fp32", subject.checkpoint),
        choices("Optimum int8", optimum, python=str(weights.OPTIMUM_PYTHON)),
    ]
    return compare("greedy", subject, subject.foveate(), peers, tuning=64, lines=256)


def random_arrivals(subject, seconds=20):
    def mixed(lines):
        return [lines[index * 997 % len(lines)] for index in range(len(lines))]

    title = f"{subject.name}, highest Poisson rate with p99 under 2 s"
    print(title, flush=True)
    busy = 0.6 * fastest(subject.ctranslate2((8,))[:1], spread(subject.tuning, 128)).speed
    choices = [(0, each) for each in subject.ctranslate2((4, 8, 16))]
    choices.append((0.03, choices[1][1]))

    def p99(choice):
        with poisson.launch_batcher(choice[0], choice[1].settings) as server:
            latency = poisson.offer(server, mixed(subject.tuning), busy, seconds / 2).p99_ms
        print(f"  {choice[1]}, delay {choice[0]} s, {busy:.1f}/s: p99 {latency} ms", flush=True)
        return latency

    delay, peer = min(choices, key=p99)
    with (
        poisson.launch_batcher(delay, peer.settings) as theirs,
        launch_server(subject.bundle) as ours,
    ):
        servers, lines = (
            {CTRANSLATE2: theirs, FOVEATE: ours},
            mixed([line for line, _ in subject.test]),
        )
        their_rate, our_rate = poisson.highest_rates(
            servers, [busy, 2 * busy], lines, seconds
        ).values()
        their_mb, our_mb = (resident_mb(s.process.pid, "VmHWM") for s in servers.values())
    setting = f"{peer}, {1000 * delay:.0f} ms delay"
    return [
        Row(title, CTRANSLATE2, setting, their_rate, our_rate / their_rate, None, their_mb),
        Row(title, FOVEATE, str(subject.foveate()), our_rate, None, None, our_mb),
    ]
