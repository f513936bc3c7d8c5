"""The subcommands of `foveate` that need only the client."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from foveate.client import DEFAULT_RETRIES, DEFAULT_SERVER, DEFAULT_TIMEOUT_SECONDS
from foveate.connection import TLS

CONNECTION_SETTINGS = ("server", "timeout", "retries", "token", "tls", "ca", "cert", "key")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_connection_flags(
    parser: ArgumentParser, timeout: float = DEFAULT_TIMEOUT_SECONDS, retries: int = DEFAULT_RETRIES
) -> None:
    add = parser.add_argument_group(
        "connection; each is also a variable, as FOVEATE_SERVER"
    ).add_argument
    add("--server", default=DEFAULT_SERVER, metavar="HOST:PORT", help="default: %(default)s")
    add("--timeout", type=float, default=timeout, metavar="SECONDS", help="default: %(default)s")
    add("--retries", type=int, default=retries, metavar="N", help="default: %(default)s")
    add("--token", help="a bearer token")
    add("--tls", action="store_true", help="implied by the next three")
    add("--ca", type=Path, metavar="FILE", help="who signed the server's certificate")
    add("--cert", type=Path, metavar="FILE", help="the client's certificate")
    add("--key", type=Path, metavar="FILE", help="its private key")


def connection(args: Namespace) -> dict[str, Any]:
    """A client's arguments."""
    files = args.ca, args.cert, args.key
    tls = TLS(*files) if args.tls or any(files) else None
    return {name: getattr(args, name) for name in CONNECTION_SETTINGS[:4]} | {"tls": tls}


def with_progress[Result](results: Iterable[Result], total: int) -> Iterable[Result]:
    # On a terminal the results themselves show the progress.
    hidden = sys.stdout.isatty() or not sys.stderr.isatty()
    return tqdm(results, total=total, disable=hidden, delay=0.5)
