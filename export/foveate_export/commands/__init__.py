"""Subcommands of `foveate`. Each imports its libraries only when it runs."""

from argparse import ArgumentParser


def add_checkpoint_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint", metavar="SOURCE", help="a run, a hub id or a checkpoint folder"
    )
    parser.add_argument("--source", metavar="LANG", help="language to translate from, such as en")
    parser.add_argument("--target", metavar="LANG", help="language to translate into")
    parser.add_argument("--prompt", help="T5's task prefix (default: the checkpoint's own)")
