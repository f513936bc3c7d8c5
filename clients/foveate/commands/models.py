"""List a server's models."""

from argparse import ArgumentParser, Namespace

from foveate.client import Client
from foveate.commands import add_connection_flags


def configure(parser: ArgumentParser) -> None:
    add_connection_flags(parser)


def run(args: Namespace) -> None:
    with Client(args.server, timeout=args.timeout) as client:
        for model in client.list_models():
            print(
                f"{model.name}: {model.source_language} to {model.target_language}, "
                f"{model.precision} on {model.device}, from {model.origin}"
            )
