"""Serve bundles over gRPC, each under its folder's name."""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from foveate_server.settings import ServerSettings

EXTRAS = "cpu"
ALL_FROM_ENVIRONMENT = True

ENGINE_FLAGS = {
    "workers": "threads for each model (default: one a core, within a cgroup's quota, or a GPU)",
    "max_slots": "rows in a translator's batch (default: what the cache holds, to 128; CUDA: 512)",
    "cache_mb": "a translator's caches, for each worker (default: 512; CUDA: 1/4 of what is free)",
    "batch_tokens": "tokens in a classifier's or generator's batch (default: 384; CUDA: 8192)",
    "max_queue": "inputs that may wait for each model before calls are refused (default: 4096)",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("models", type=Path, metavar="MODELS", help="a bundle, or a folder of them")
    parser.add_argument(
        "--device",
        choices=["auto", "cpu", "cuda"],
        default="auto",
        help="auto is CUDA for each bundle that it can run, and otherwise the CPU",
    )
    parser.add_argument(
        "--precision",
        choices=["fp32", "fp16", "int8"],
        help="default: fp16 on CUDA, and each bundle's on the CPU",
    )
    for name, meaning in ENGINE_FLAGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, metavar="N", help=meaning)
    for setting in fields(ServerSettings):
        kind: Any = (get_args(setting.type) or [setting.type])[0]
        default = "" if setting.default is None else " (default: %(default)s)"
        parser.add_argument(
            f"--{setting.name.replace('_', '-')}",
            type=kind,
            default=setting.default,
            metavar={str: "TEXT", Path: "FILE"}.get(kind, "N"),
            help=setting.metadata["meaning"] + default,
        )


def run(args: Namespace) -> None:
    # Each would start a spinning thread for each of the host's cores, whatever the quota.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

    import asyncio
    import gc
    import signal

    import uvloop

    from foveate_runtime import EngineSettings
    from foveate_runtime.devices import find_gpus
    from foveate_server.logs import configure_logs
    from foveate_server.repository import Repository
    from foveate_server.server import serving

    async def serve(models: Repository) -> None:
        stop = asyncio.Event()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(signal_number, stop.set)
        async with serving(models, settings) as at:
            probes = f" and health on {at.health}" if at.health else ""
            print(f"Serving on {at.grpc} with metrics at {at.metrics_url}{probes}", flush=True)
            await stop.wait()

    if args.device == "cuda":
        find_gpus()  # its error is no fault of any bundle's
    settings = ServerSettings(**{s.name: getattr(args, s.name) for s in fields(ServerSettings)})
    configure_logs(settings.log_format, settings.log_level)
    # Until the event loop takes over, there is no call to finish.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    engine = EngineSettings(**{name: getattr(args, name) for name in ENGINE_FLAGS})
    gc.freeze()  # or each full collection would walk all that the imports made
    with Repository(args.models, args.precision, engine, settings, args.device) as models:
        uvloop.run(serve(models))
