"""Timing engines on the same cores in short turns, so that drift falls on all alike."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from tests.benchmarks.plain_loops import resident_mb
from tests.benchmarks.translation import engines

TURN_SECONDS = 1.0  # of the slowest
FEWEST_TURNS = 10


class Entrant(NamedTuple):
    name: str
    engine: str
    settings: dict
    order: str = "arrival"  # or "sorted", or "alone"
    python: str = sys.executable

    def __str__(self):
        if "batch" not in self.settings:
            return "default settings"
        return "{workers} x {threads} threads, batches of {batch}".format(**self.settings)


class Finish(NamedTuple):
    entrant: Entrant
    speed: float  # sentences a second
    texts: list[str]
    peak_mb: float


@contextmanager
def started(entrant):
    command = [entrant.python, "-P", engines.__file__, entrant.engine, json.dumps(entrant.settings)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, process_group=0, **pipes) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def race(entrants, lines, beam=1, speeds=None):
    """Each does the whole job once, and is stopped outside its turns.

    Given their rough `speeds`, the turns are such that all finish together.
    """
    turns = [TURN_SECONDS] * len(entrants)
    if speeds:
        lines_a_turn = min(TURN_SECONDS * min(speeds), len(lines) / FEWEST_TURNS)
        turns = [lines_a_turn / speed for speed in speeds]
    with ExitStack() as stack:
        processes = [stack.enter_context(started(each)) for each in entrants]
        for job in (lines[:4], lines):  # the first warms them
            jobs = [
                json.dumps({"lines": job, "beam": beam, "order": each.order}) for each in entrants
            ]
            results = _take_turns(processes, jobs, turns)
        return [
            Finish(
                entrant,
                len(lines) / seconds,
                reply["texts"],
                resident_mb(reply["process"], "VmHWM"),
            )
            for entrant, (seconds, reply) in zip(entrants, results, strict=True)
        ]


def fastest(entrants, lines, beam=1):
    finishes = race(entrants, lines, beam)
    for each in finishes:
        print(f"  {each.entrant.name}, {each.entrant}: {each.speed:.1f} sentences/s", flush=True)
    return max(finishes, key=lambda each: each.speed)


def _take_turns(processes, jobs, turns):
    seconds, replies = [0.0] * len(jobs), [None] * len(jobs)
    while not all(replies):
        for number, process in enumerate(processes):
            if replies[number]:
                continue
            os.killpg(process.pid, signal.SIGCONT)
            began = time.perf_counter()
            if not seconds[number]:
                print(jobs[number], file=process.stdin, flush=True)
            if select.select([process.stdout], [], [], turns[number])[0]:
                replies[number] = json.loads(process.stdout.readline())
            seconds[number] += time.perf_counter() - began
            os.killpg(process.pid, signal.SIGSTOP)
    return list(zip(seconds, replies, strict=True))
