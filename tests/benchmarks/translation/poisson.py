"""The highest rate of single sentences, arriving at random, at which p99 stays under a target."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from foveate import Client
from foveate.load.driver import Plan, drive
from foveate.load.measures import Targets, highest_rate, measure
from foveate.load.workload import Workload
from tests.benchmarks.translation import micro_batcher

TARGETS = Targets(p99_ms=2000, error_rate=0, calls_per_second=None)


class Batcher(NamedTuple):
    address: str
    process: subprocess.Popen


@contextmanager
def launch_batcher(delay, settings):
    command = [sys.executable, "-m", micro_batcher.__name__, json.dumps([delay, settings])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Batcher(process.stdout.readline().strip(), process)
        finally:
            process.kill()


def offer(server, lines, rate, seconds):
    with Client(server.address) as client:
        [model] = client.list_models()
    plan, connection = (
        Plan(rate=rate, seconds=seconds, warmup=2),
        {"server": server.address, "timeout": 10, "retries": 0},
    )
    return measure(plan, drive(plan, Workload(model, lines, 1, {}), connection, 1), 1)


def highest_rates(servers, first_rates, lines, seconds):
    """By name. The searches take turns, a trial at a time."""
    turn = threading.Lock()

    def passes(name, rate):
        with turn:
            result = offer(servers[name], lines, rate, seconds)
            time.sleep(1)  # for what expired to drain
        print(
            f"  {name}, {rate:.1f}/s: p99 {result.p99_ms} ms, {result.error_rate:.1%} failed",
            flush=True,
        )
        time.sleep(0.1)  # so that the other search gets the lock
        return not TARGETS.missed_by(result)

    with ThreadPoolExecutor(len(servers)) as pool:
        rates = pool.map(highest_rate, [partial(passes, name) for name in servers], first_rates)
        return dict(zip(servers, rates, strict=True))
