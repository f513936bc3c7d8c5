"""List a server's models."""

from argparse import ArgumentParser, Namespace

from foveate.client import Client
from foveate.commands import add_connection_flags, connection


def configure(parser: ArgumentParser) -> None:
    add_connection_flags(parser)


def run(args: Namespace) -> None:
    with Client(**connection(args)) as client:
        for model in client.list_models():
            task = f"{model.source_language} to {model.target_language}"
            if model.task == "classification":
                task = f"{model.input} to one of {len(model.labels)} labels"
            elif model.task == "generation":
                task = (
                    f"images of {model.image_size} pixels, in {len(model.labels) or 'no'} classes"
                )
            name = f"{model.name}, version {model.version}" if model.version else model.name
            print(f"{name}: {task}, {model.precision} on {model.device}, from {model.origin}")
