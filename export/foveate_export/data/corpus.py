"""A parallel corpus: line-aligned files, or tables with a column for each language."""

from functools import partial
from pathlib import Path

from foveate_export.data import sets
from foveate_export.data.lines import read_lines
from foveate_export.data.sets import Corpus, DataSet
from foveate_export.data.tables import READERS, Columns, read_table

Pair = tuple[str, str]

LANGUAGE_NAMES = {
    "de": "german",
    "en": "english",
    "es": "spanish",
    "fr": "french",
    "it": "italian",
    "ja": "japanese",
    "pt": "portuguese",
    "ru": "russian",
    "zh": "chinese",
}


def find_sets(data: Path, source: str, target: str) -> list[DataSet[Pair]]:
    files = sets.neighbours(data)
    ending, other_ending = f".{source}".lower(), f".{target}".lower()
    found = []
    for name, path in files.items():
        stem, suffix = Path(name).stem, Path(name).suffix
        if suffix in READERS:
            found.append(DataSet(stem, (path,), partial(_read_table, _columns(source, target))))
        elif suffix == ending and stem + other_ending in files:
            found.append(DataSet(stem, (path, files[stem + other_ending]), _read_aligned))
    if found := sets.named_by(data, found):
        return found
    raise ValueError(
        f"{data} is not, and does not hold, a pair NAME{ending} and NAME{other_ending} "
        f"or a table ({', '.join(READERS)})"
    )


def find_test_set(data: Path, source: str, target: str) -> DataSet[Pair]:
    return sets.choose_test_set(data, find_sets(data, source, target))


def read_corpus(data: Path, source: str, target: str, held_out: int) -> Corpus[Pair]:
    found = find_sets(data, source, target)
    return sets.split(data, found, _tidy, lambda pair: pair[0].encode(), held_out)


def _columns(source: str, target: str) -> Columns:
    source, target = source.lower(), target.lower()
    spelt = LANGUAGE_NAMES.get(source, source), LANGUAGE_NAMES.get(target, target)
    return Columns(
        [(source, target), spelt, ("source", "target"), ("src", "tgt")],
        f"{source} and {target}, or source and target",
        may_be_unnamed=True,
    )


def _read_table(columns: Columns, path: Path) -> list[Pair]:
    return [(str(row.first), str(row.second)) for row in read_table(path, columns)]


def _read_aligned(source_file: Path, target_file: Path) -> list[Pair]:
    sources, targets = read_lines(source_file), read_lines(target_file)
    if len(sources) != len(targets):
        raise ValueError(
            f"{source_file} has {len(sources)} lines, but {target_file} has {len(targets)}"
        )
    return list(zip(sources, targets, strict=True))


def _tidy(pairs: list[Pair]) -> list[Pair]:
    spaced = ((" ".join(source.split()), " ".join(target.split())) for source, target in pairs)
    return [pair for pair in spaced if all(pair)]
