"""Build the default models if they are missing, serve them and call each."""

import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from foveate.client import Client
from foveate.launch import FOVEATE, launch_server

MODEL = "en-de"
EXPORT = ("google-t5/t5-small", "--source", "en", "--target", "de")
SENTENCE = "The weather is beautiful today, so we are going to the park."


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--models", type=Path, default=Path("models"), metavar="DIR", help="default: models"
    )
    parser.add_argument("--once", action="store_true", help="exit after the calls")
    parser.add_argument("--port", type=int, help="default: 50051, or a free one with --once")
    parser.add_argument("--metrics-port", type=int, help="default: 9090, or a free one with --once")


def run(args: Namespace) -> None:
    build_missing(args.models)
    port, metrics_port = (0, 0) if args.once else (50051, 9090)
    with (
        launch_server(
            args.models,
            port=port if args.port is None else args.port,
            metrics_port=metrics_port if args.metrics_port is None else args.metrics_port,
        ) as server,
        Client(server.address) as client,
    ):
        print(f"\n{MODEL}: {SENTENCE}")
        print(f"    -> {client.translate(SENTENCE, model=MODEL).text}", flush=True)
        if not args.once:
            print(
                f"\nServing on {server.address} until Ctrl-C, with metrics at {server.metrics_url}"
                f"\nTry: foveate translate --server {server.address} --model {MODEL} 'Hello.'",
                flush=True,
            )
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # takes the server down too
            sys.exit(server.process.wait())


def build_missing(models: Path) -> Path:
    """Export the default translator unless it is there, and return its bundle."""
    bundle = models / MODEL
    if not (bundle / "manifest.json").exists():
        print(f"Exporting {EXPORT[0]} to {bundle}", flush=True)
        if status := subprocess.call([*FOVEATE, "export", *EXPORT, f"--out={bundle}"]):
            sys.exit(status)
    return bundle
