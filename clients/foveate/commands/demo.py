"""Build the default models if they are missing, serve them and call each."""

import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from foveate.client import Client
from foveate.commands.generate import save_grid
from foveate.launch import FOVEATE, launch_server

SOURCES = {
    "en-de": ("google-t5/t5-small", "--source", "en", "--target", "de"),
    "sentiment": ("distilbert/distilbert-base-uncased-finetuned-sst-2-english",),
    "cifar10": ("foveate:cifar10",),
    "sagan": ("foveate:sagan",),
}
SENTENCE = "The weather is beautiful today, so we are going to the park."
REVIEW = "A fine film, with a story that stays with you."
PICTURE = Path(__file__).with_name("ship.png")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--models", type=Path, default=Path("models"), metavar="DIR", help="default: models"
    )
    parser.add_argument("--once", action="store_true", help="exit after the calls")
    parser.add_argument("--port", type=int, help="default: 50051, or a free one with --once")
    parser.add_argument("--metrics-port", type=int, help="default: 9090, or a free one with --once")


def run(args: Namespace) -> None:
    for name in SOURCES:
        build_missing(args.models, name)
    port, metrics_port = (0, 0) if args.once else (50051, 9090)
    with (
        launch_server(
            args.models,
            port=port if args.port is None else args.port,
            metrics_port=metrics_port if args.metrics_port is None else args.metrics_port,
        ) as server,
        Client(server.address) as client,
    ):
        print(f"\nen-de: {SENTENCE}\n    -> {client.translate(SENTENCE, model='en-de').text}")
        for model, shown, content in (
            ("sentiment", REVIEW, REVIEW),
            ("cifar10", PICTURE, PICTURE.read_bytes()),
        ):
            result = client.classify(content, model=model)
            print(f"{model}: {shown}\n    -> {result.label} ({result.probability:.0%})", flush=True)
        grid = args.models / "sagan.png"
        save_grid(client.generate(model="sagan", seed=7, count=64).images, grid)
        print(f"sagan: 64 images of seed 7\n    -> {grid}", flush=True)
        if not args.once:
            print(
                f"\nServing on {server.address} until Ctrl-C, with metrics at {server.metrics_url}"
                f"\nTry: foveate translate --server {server.address} --model en-de 'Hello.'",
                flush=True,
            )
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # takes the server down too
            sys.exit(server.process.wait())


def build_missing(models: Path, name: str) -> Path:
    """Export a default model unless it is there, and return its bundle."""
    bundle = models / name
    if not (bundle / "manifest.json").exists():
        print(f"Exporting {SOURCES[name][0]} to {bundle}", flush=True)
        if status := subprocess.call([*FOVEATE, "export", *SOURCES[name], f"--out={bundle}"]):
            sys.exit(status)
    return bundle
