"""What the benchmarks share: their arguments, their data and the call to the server."""

import platform
import re
from argparse import ArgumentParser
from importlib.metadata import version
from pathlib import Path

from foveate.bulk import translate_all
from foveate_export.data.corpus import find_test_set
from foveate_export.evaluation.translation import score
from foveate_runtime.cores import usable_cores

CHECKPOINT = "google-t5/t5-small"
PROMPT = "translate English to German: "


def argument_parser(description, lines=True):
    parser = ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("../shared/data/wmt-en-de"),
        help="a folder with newstest2013 and newstest2014, each as .en and .de, plain or .gz",
    )
    parser.add_argument("--models", type=Path, default=Path("models"))
    if lines:
        parser.add_argument("--lines", type=int, help="use only so many lines of newstest2014")
    return parser


def load(folder, name, lines=None):
    if not folder.is_dir():
        raise SystemExit(f"{folder} is missing; docs/performance.md says how to get the test sets")
    return tuple(zip(*find_test_set(folder / name, "en", "de").read()[:lines], strict=True))


def bleu(hypotheses, references):
    return score(hypotheses, references, "de")[0].value


def translate(client, lines, **options):
    return [each.text for each in translate_all(client, lines, model="en-de", **options)]


def describe_machine(*packages):
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", info)
    vnni = "with" if "vnni" in info else "without"
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    processor = name[1] if name else platform.machine()
    return f"{usable_cores()} cores of {processor}, {vnni} VNNI; {versions}"
