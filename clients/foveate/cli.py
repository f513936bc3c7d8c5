"""The `foveate` command.

Each subcommand is a module named in the `foveate.commands` entry points. It has a docstring,
`configure(parser)` and `run(args)`, and `EXTRAS` if the base install cannot run it. With
`ALL_FROM_ENVIRONMENT`, each of its flags is also an environment variable.
"""

import logging
import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib.metadata import entry_points, version

from foveate.environment import read_environment
from foveate.errors import FoveateError

INTERRUPTED = 130
BROKEN_PIPE = 141


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="foveate", description="Export and serve attention models.", suggest_on_error=True
    )
    parser.add_argument("--version", action="version", version=version("foveate"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for entry in entry_points(group="foveate.commands"):
        command = entry.load()
        summary = command.__doc__.partition("\n")[0]
        subparser = subparsers.add_parser(entry.name, help=summary, description=summary)
        subparser.set_defaults(command=command)
        command.configure(subparser)
        read_environment(subparser, getattr(command, "ALL_FROM_ENVIRONMENT", False))
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = build_parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    for package in ("foveate_export", "foveate_runtime", "foveate_server"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        if "fault" in args:
            raise ValueError(args.fault)
        args.command.run(args)
        sys.stdout.flush()
    except ModuleNotFoundError as error:
        if not hasattr(args.command, "EXTRAS"):
            raise
        sys.exit(
            f"foveate: {error.name} is not installed. This command needs extras: "
            f"in a clone of Foveate, run pip install '.[{args.command.EXTRAS}]'"
        )
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE)
    except (FoveateError, OSError, ValueError) as error:
        sys.exit(f"foveate: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
