"""Classify texts, text files or images."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from foveate import inputs
from foveate.bulk import classify_all
from foveate.calls import Content
from foveate.client import Client
from foveate.commands import add_connection_flags, connection, with_progress
from foveate.errors import FoveateError
from foveate.reports import CsvWriter, Row, write_json, write_table
from foveate.results import Model


def configure(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "inputs",
        nargs="*",
        default=[],
        metavar="INPUT",
        help="a text, a file or a folder of files (default: the lines of stdin)",
    )
    source.add_argument("--file", type=Path, help="UTF-8 text, an input a line")
    parser.add_argument("--model", required=True, metavar="NAME", help="see `foveate models`")
    add_connection_flags(parser)
    parser.add_argument("--top-k", type=int, default=1, metavar="K", help="default: 1")
    parser.add_argument("--format", choices=["table", "csv", "json"], default="table")
    parser.add_argument("--attention", action="store_true", help="show what the model attended to")
    parser.add_argument(
        "--heat-maps",
        type=Path,
        default=Path("heat-maps"),
        metavar="DIR",
        help="where --attention saves its pictures (default: %(default)s)",
    )


def run(args: Namespace) -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    failed = False
    with Client(**connection(args)) as client:
        # An empty call fails as a full one would, if the model or an option is wrong.
        client.classify((), model=args.model, top_k=args.top_k)
        [model] = (each for each in client.list_models() if each.name == args.model)
        sources = _sources(args, model.input)
        write = _writer(args, model)
        for row in with_progress(_rows(client, model, sources, args), len(sources)):
            write(row)
            if row.error:
                failed = True
                tqdm.write(f"{str(row.source)[:200]!r} has no label: {row.error}", sys.stderr)
    if failed:
        sys.exit(1)


def _sources(args: Namespace, kind: str) -> Sequence[str | Path]:
    arguments = args.inputs or [line for line in inputs.read_lines(args.file) if line.strip()]
    if kind == "text" and not args.inputs:
        return arguments
    return [source for argument in arguments for source in inputs.expand(argument, kind)]


def _writer(args: Namespace, model: Model) -> Callable[[Row], None]:
    if args.format == "csv":
        return CsvWriter(min(args.top_k, len(model.labels)), args.attention)
    return write_json if args.format == "json" else write_table


def _rows(
    client: Client, model: Model, sources: Sequence[str | Path], args: Namespace
) -> Iterator[Row]:
    """A file that cannot be read fails alone, as one that the server refuses does."""
    unreadable: dict[int, str] = {}
    texts: dict[int, str] = {}

    def contents() -> Iterator[Content]:
        for number, source in enumerate(sources, 1):
            try:
                content = inputs.load(source, model.input)
            except (OSError, ValueError) as error:
                unreadable[number], content = str(error), ""  # which the server refuses too
            texts[number] = content if isinstance(content, str) else ""
            yield content

    outcomes = classify_all(
        client, contents(), model=model.name, top_k=args.top_k, attention=args.attention
    )
    for number, (source, outcome) in enumerate(zip(sources, outcomes, strict=True), 1):
        text = texts.pop(number)
        if isinstance(outcome, FoveateError):
            yield Row(source, error=unreadable.get(number, outcome.message))
        elif outcome.heat_map:
            overlay = args.heat_maps / f"{number}-{Path(source).stem}.attention.jpg"
            overlay.parent.mkdir(parents=True, exist_ok=True)
            overlay.write_bytes(outcome.heat_map.overlay)
            yield Row(source, outcome, overlay=overlay)
        else:
            spans = sorted(outcome.spans, key=lambda span: -span.weight)
            yield Row(source, outcome, words=tuple(text[each.start : each.end] for each in spans))
