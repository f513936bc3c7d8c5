"""A translator at three times its capacity for a minute: throughput, refusals, health, memory."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from foveate.commands.demo import build_missing
from foveate.launch import FOVEATE, launch_server
from tests.benchmarks import common
from tests.benchmarks.plain_loops import resident_mb
from tests.helpers import health

CALLERS = 256  # of one sentence each: enough to fill every slot


def load(server, lines, *flags):
    """The run's result, and each second's health check: its status, its time, and the memory."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lines").write_text("\n".join(lines), "utf-8")
        flags = *flags, f"--server={server.address}", "--file=lines", "--json=result"
        command, checks = [*FOVEATE, "load", "--model=en-de", "--max-error-rate=1", *flags], []
        with subprocess.Popen(command, cwd=folder) as tester:
            while tester.poll() is None:
                started = time.perf_counter()
                status, seconds = health(server.address), time.perf_counter() - started
                checks.append((status, seconds, resident_mb(server.process.pid, "VmRSS")))
                time.sleep(1)
        return json.loads(Path(folder, "result").read_text())["runs"][0], checks


def main():
    parser = common.argument_parser(__doc__)
    parser.add_argument("--batch", type=int, default=1, help="sentences in a call")
    args = parser.parse_args()
    sources, _ = common.load(args.data, "newstest2014")
    lines = [sources[index * 997 % len(sources)] for index in range(len(sources))]  # evenly mixed
    print(common.describe_machine("onnxruntime"))
    with launch_server(build_missing(args.models, "en-de")) as server:
        both = f"--batch={args.batch}", "--warmup=5"
        flags = f"--concurrency={CALLERS // args.batch}", "--seconds=20", "--timeout=60"
        peak = load(server, lines, *both, *flags)[0]["calls_per_second"]
        result, checks = load(server, lines, *both, f"--rate={3 * peak}", "--seconds=60")
    statuses, seconds, memory = zip(*checks, strict=True)
    print(f"\nUseful throughput: {result['calls_per_second'] / peak:.0%} of {peak:.1f} calls/s")
    print(f"Errors: {result['errors']}")
    print(f"Health: {statuses.count('SERVING')} of {len(statuses)}, within {max(seconds):.2f} s")
    print(f"Resident MB, every 10 s: {[round(each) for each in memory[::10]]}")


if __name__ == "__main__":
    main()
