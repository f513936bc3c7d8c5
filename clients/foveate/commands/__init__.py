"""The subcommands of `foveate` that need only the client."""

from argparse import ArgumentParser

from foveate.client import DEFAULT_SERVER, DEFAULT_TIMEOUT_SECONDS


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
