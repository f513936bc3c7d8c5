"""Translate arguments, or the lines of a file or of standard input."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from foveate.bulk import translate_all
from foveate.client import Client
from foveate.commands import add_connection_flags, with_progress
from foveate.errors import FoveateError
from foveate.inputs import read_lines
from foveate.results import FinishReason, Translation


def configure(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("texts", nargs="*", default=[], metavar="TEXT", help="default: stdin")
    source.add_argument("--file", type=Path, help="UTF-8 text, a sentence a line")
    parser.add_argument("--model", required=True, metavar="NAME", help="see `foveate models`")
    add_connection_flags(parser)
    parser.add_argument("--beam-size", type=int, metavar="N", help="default: 1, greedy")
    parser.add_argument("--n-best", type=int, metavar="N", help="hypotheses to give; needs --json")
    parser.add_argument("--length-penalty", type=float, metavar="X", help="default: 1")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="default: 3 x source + 32")
    parser.add_argument("--json", action="store_true", help="an object a line, with scores")


def run(args: Namespace) -> None:
    if args.n_best not in (None, 1) and not args.json:
        raise ValueError("--n-best needs --json: plain output has one line for each text")
    texts = args.texts or read_lines(args.file)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    failed = False
    with Client(args.server, timeout=args.timeout) as client:
        outcomes = translate_all(
            client,
            texts,
            model=args.model,
            beam_size=args.beam_size,
            n_best=args.n_best,
            length_penalty=args.length_penalty,
            max_tokens=args.max_tokens,
            scores=args.json,
        )
        for number, outcome in enumerate(with_progress(outcomes, len(texts)), 1):
            print(render(outcome, args.json))
            if isinstance(outcome, FoveateError):
                failed = True
                tqdm.write(f"line {number} is left empty: {outcome.message}", sys.stderr)
            elif outcome.finish_reason is FinishReason.LENGTH:
                tqdm.write(f"line {number} is incomplete: it reached the token limit", sys.stderr)
    if failed:
        sys.exit(1)


def render(outcome: Translation | FoveateError, as_json: bool) -> str:
    if isinstance(outcome, FoveateError):
        return json.dumps({"error": outcome.message}) if as_json else ""
    if as_json:
        return json.dumps(asdict(outcome), ensure_ascii=False)
    return " ".join(outcome.text.splitlines())  # a line break would misalign all that follows
