"""A server in a child process, for the demo and for benchmarks."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

FOVEATE = (sys.executable, "-m", "foveate")


class LaunchedServer(NamedTuple):
    address: str
    metrics_url: str
    process: subprocess.Popen[str]


@contextmanager
def launch_server(
    models: Path, *flags: str, port: int = 0, metrics_port: int = 0
) -> Iterator[LaunchedServer]:
    """Run `foveate serve`, by default on free ports, until the block is left."""
    command = [*FOVEATE, "serve", f"--port={port}", f"--metrics-port={metrics_port}", *flags]
    with subprocess.Popen([*command, "--", models], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            ready = re.match(r"Serving on (\S+) with metrics at (\S+)", process.stdout.readline())
            if not ready:
                raise OSError("the server did not start")
            yield LaunchedServer(ready[1], ready[2], process)
        finally:
            process.terminate()
