"""Running the real programs that `make test-deploy` puts on the path."""

import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/foveate"


def run(*command, stdin=None, check=True, **settings):
    done = subprocess.run(
        list(map(str, command)),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=280,
        **settings,
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


@contextmanager
def running(*command, **settings):
    with subprocess.Popen(list(map(str, command)), **settings) as process:
        try:
            yield process
        finally:
            process.kill()


def free_ports(count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in listeners]
