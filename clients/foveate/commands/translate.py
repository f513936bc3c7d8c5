"""Translate texts, lines, or .txt, .md and .html files and folders."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from foveate.bulk import translate_all
from foveate.calls import TranslateOptions
from foveate.client import Client
from foveate.commands import add_connection_flags, connection, with_progress
from foveate.documents import FORMATS, Document, find_documents, names_a_document
from foveate.errors import FoveateError
from foveate.inputs import read_exactly, read_glossary, read_lines, read_text
from foveate.results import FinishReason, Translation

Outcome = Translation | FoveateError | OSError | ValueError

CAUSES = {
    FinishReason.LENGTH: "it reached the token limit",
    FinishReason.REPETITION: "the model began to repeat itself",
}


def configure(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "inputs",
        nargs="*",
        default=[],
        metavar="INPUT",
        help="texts, or files and folders (default: the lines of stdin)",
    )
    source.add_argument("--file", type=Path, help="UTF-8 text, to translate line by line")
    parser.add_argument("--model", required=True, metavar="NAME", help="see `foveate models`")
    add_connection_flags(parser)
    parser.add_argument("--out", type=Path, metavar="PATH", help="for files (default: stdout)")
    parser.add_argument(
        "--format", choices=sorted({*FORMATS.values()}), help="default: text, or by a file's name"
    )
    parser.add_argument("--no-split", action="store_true", help="each line is one sentence")
    parser.add_argument("--glossary", type=Path, metavar="FILE", help='JSON: {"cart": "Korb"}')
    parser.add_argument(
        "--term", type=term, action="append", default=[], metavar="A=B", help="a glossary's entry"
    )
    parser.add_argument("--prefix", metavar="TEXT", help="what each translation must begin with")
    parser.add_argument("--beam-size", type=int, metavar="N", help="default: 1, greedy")
    parser.add_argument("--n-best", type=int, metavar="N", help="hypotheses to give; needs --json")
    parser.add_argument("--length-penalty", type=float, metavar="X", help="default: 1")
    parser.add_argument("--max-tokens", type=int, metavar="N", help="default: 3 x source + 32")
    parser.add_argument("--alignment", action="store_true", help="link the words; needs --json")
    parser.add_argument("--json", action="store_true", help="an object a line, with scores")


def term(text: str) -> tuple[str, str]:
    source, target = text.split("=", 1)
    return source, target


def run(args: Namespace) -> None:
    if not args.json and (args.n_best not in (None, 1) or args.alignment):
        flag = "--alignment" if args.alignment else "--n-best"
        raise ValueError(f"{flag} needs --json: plain output holds only the translation")
    options = TranslateOptions(
        model=args.model,
        beam_size=args.beam_size,
        n_best=args.n_best,
        length_penalty=args.length_penalty,
        max_tokens=args.max_tokens,
        scores=args.json,
        format=args.format,
        split_sentences=not args.no_split,
        glossary=(read_glossary(args.glossary) if args.glossary else {}) | dict(args.term),
        prefix=args.prefix,
        alignment=args.alignment,
    )
    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    with Client(**connection(args)) as client:
        if paths := _document_paths(args):
            succeeded = _translate_documents(client, find_documents(paths, args.out), options, args)
        else:
            succeeded = _translate_texts(client, options, args)
    if not all(succeeded):
        sys.exit(1)


def _document_paths(args: Namespace) -> list[Path]:
    if args.file:  # markup cannot be read line by line
        is_markup = (args.format or Document(args.file, None).format) != "text"
        return [args.file] if is_markup or args.out else []
    if args.out and not args.inputs:
        raise ValueError("--out needs files or folders to translate")
    if args.out or any(map(names_a_document, args.inputs)):
        return list(map(Path, args.inputs))
    return []


def _translate_texts(client: Client, options: TranslateOptions, args: Namespace) -> list[bool]:
    is_markup = args.format not in (None, "text")
    texts = args.inputs or (
        [read_text(None).removesuffix("\n")] if is_markup else read_lines(args.file)
    )
    succeeded = []
    outcomes = with_progress(translate_all(client, texts, **options), len(texts))
    for number, outcome in enumerate(outcomes, 1):
        text = outcome.text if isinstance(outcome, Translation) else ""
        # Outside markup, a line break would misalign all that follows.
        print(
            _as_json(outcome) if args.json else text if is_markup else " ".join(text.splitlines())
        )
        succeeded.append(_report(f"line {number}", "is left empty", outcome, texts[number - 1]))
    return succeeded


def _translate_documents(
    client: Client, documents: Sequence[Document], options: TranslateOptions, args: Namespace
) -> list[bool]:
    succeeded = []
    outcomes = with_progress(_outcomes(client, documents, options), len(documents))
    for (source, target), text, outcome in outcomes:
        if args.json:
            print(_as_json(outcome, file=str(source)))
        if isinstance(outcome, Translation) and target:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(outcome.text or text, "utf-8", newline="")
        elif isinstance(outcome, Translation) and not args.json:
            print((outcome.text or text).removeprefix("\ufeff"), end="")
        succeeded.append(_report(str(source), "is not translated", outcome, text))
    return succeeded


def _outcomes(
    client: Client, documents: Sequence[Document], options: TranslateOptions
) -> Iterator[tuple[Document, str, Outcome]]:
    """Each with its text. A file that cannot be read fails alone."""
    texts: dict[Document, str] = {}
    unreadable: dict[Document, OSError | ValueError] = {}

    def read(document: Document) -> str:
        try:
            texts[document] = read_exactly(document.source)
        except (OSError, ValueError) as error:
            texts[document], unreadable[document] = "", error
        return texts[document]

    for format in dict.fromkeys(each.format for each in documents):
        alike = [each for each in documents if each.format == format]
        its_options: TranslateOptions = {**options, "format": options["format"] or format}
        outcomes = translate_all(client, map(read, alike), **its_options)
        for document, outcome in zip(alike, outcomes, strict=True):
            yield document, texts.pop(document), unreadable.get(document, outcome)


def _report(name: str, failure: str, outcome: Outcome, text: str) -> bool:
    if not isinstance(outcome, Translation):
        tqdm.write(f"{name} {failure}: {_cause(outcome)}", sys.stderr)
        return False
    for link in outcome.incomplete:
        sentence, cause = text[link.source_start : link.source_end], CAUSES[outcome.finish_reason]
        tqdm.write(f"{name} is incomplete: {cause}, in {sentence[:60]!r}", sys.stderr)
    return True


def _as_json(outcome: Outcome, **more: str) -> str:
    fields = asdict(outcome) if isinstance(outcome, Translation) else {"error": _cause(outcome)}
    return json.dumps(more | fields, ensure_ascii=False)


def _cause(error: Exception) -> str:
    return error.message if isinstance(error, FoveateError) else str(error)
