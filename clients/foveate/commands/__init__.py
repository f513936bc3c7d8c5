"""The subcommands of `foveate` that need only the client."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable

from tqdm import tqdm

from foveate.calls import Result
from foveate.client import DEFAULT_SERVER, DEFAULT_TIMEOUT_SECONDS


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_connection_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--server", default=DEFAULT_SERVER, metavar="HOST:PORT", help="default: %(default)s"
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT_SECONDS,
        metavar="SECONDS",
        help="each call's deadline (default: %(default)g)",
    )


def with_progress(results: Iterable[Result], total: int) -> Iterable[Result]:
    # On a terminal the results themselves show the progress.
    hidden = sys.stdout.isatty() or not sys.stderr.isatty()
    return tqdm(results, total=total, disable=hidden, delay=0.5)
