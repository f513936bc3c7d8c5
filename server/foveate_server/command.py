"""Serve bundles over gRPC, each under its folder's name."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

EXTRAS = "cpu"

ENGINE_FLAGS = {
    "workers": "threads for each model (default: one a core)",
    "max_slots": "rows in a translator's batch (default: 128, or as many as the cache holds)",
    "cache_mb": "the most that the caches of a translator's worker may hold (default: 512)",
    "batch_tokens": "tokens in a classifier's or generator's batch (default: 384)",
    "max_queue": "inputs that may wait for each model before calls are refused (default: 4096)",
}


def port(text: str) -> int:
    if not 0 <= int(text) <= 65535:  # gRPC would wrap a larger number round
        raise ValueError(text)
    return int(text)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("models", type=Path, metavar="MODELS", help="a bundle, or a folder of them")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    parser.add_argument("--port", type=port, default=50051, help="default: 50051; 0: any free one")
    parser.add_argument("--metrics-port", type=port, default=9090, help="default: 9090")
    parser.add_argument(
        "--device", choices=["auto", "cpu", "cuda"], default="auto", help="auto is the CPU"
    )
    parser.add_argument("--precision", choices=["fp32", "int8"], help="default: each bundle's")
    for name, meaning in ENGINE_FLAGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, metavar="N", help=meaning)


def run(args: Namespace) -> None:
    import asyncio
    import signal

    from foveate_runtime import EngineSettings
    from foveate_server.repository import Repository
    from foveate_server.server import serving

    async def serve(models: Repository) -> None:
        stop = asyncio.Event()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(signal_number, stop.set)
        async with serving(models, args.host, args.port, args.metrics_port) as at:
            print(f"Serving on {at.grpc} with metrics at http://{at.metrics}/metrics", flush=True)
            await stop.wait()

    if args.device == "cuda":
        raise ValueError("this release serves on the CPU only; use --device cpu or auto")
    given = {name: value for name in ENGINE_FLAGS if (value := getattr(args, name)) is not None}
    with Repository(args.models, args.precision, EngineSettings(**given)) as models:
        asyncio.run(serve(models))
