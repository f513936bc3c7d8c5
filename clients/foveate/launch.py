"""A server in a child process, for the demo and for benchmarks."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

FOVEATE = (sys.executable, "-m", "foveate")
READY = re.compile(r"Serving on (\S+) with metrics at (\S+)(?: and health on (\S+))?")


class LaunchedServer(NamedTuple):
    address: str
    metrics_url: str
    process: subprocess.Popen[str]
    health_address: str | None


@contextmanager
def launch_server(
    models: Path, *flags: str, port: int = 0, metrics_port: int = 0, log: IO[str] | None = None
) -> Iterator[LaunchedServer]:
    """Run `foveate serve`, by default on free ports, until the block is left."""
    command = [*FOVEATE, "serve", f"--port={port}", f"--metrics-port={metrics_port}"]
    command += ["--drain-seconds=0", "--log-level=warning", *flags, "--", str(models)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process:
        try:
            assert process.stdout
            ready = READY.match(process.stdout.readline())
            if not ready:
                raise OSError("the server did not start")
            yield LaunchedServer(ready[1], ready[2], process, ready[3])
        finally:
            process.terminate()
