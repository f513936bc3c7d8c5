"""Flags as environment variables: FOVEATE_METRICS_PORT stands for --metrics-port."""

import os
from argparse import ArgumentParser

from foveate.commands import CONNECTION_SETTINGS


def read_environment(parser: ArgumentParser, every_flag: bool) -> None:
    """For the connection's flags at least. A flag on the command line wins."""
    for action in parser._actions:
        name = f"FOVEATE_{action.dest.upper()}"
        value = os.environ.get(name)
        wanted = every_flag or action.dest in CONNECTION_SETTINGS
        # Kubernetes sets FOVEATE_PORT=tcp://... in every pod beside a Service named foveate.
        if not (wanted and action.option_strings) or value is None or value.startswith("tcp://"):
            continue
        if action.nargs == 0:
            action.default = value.lower() in ("1", "true", "yes")
        elif action.choices and value not in action.choices:
            parser.set_defaults(fault=f"{name} must be one of {', '.join(action.choices)}")
        else:
            action.default = value  # argparse converts it as it would the flag
