"""Finding the sets of a parallel corpus, and telling training from validation and test."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from foveate_export.data.lines import read_lines
from foveate_export.data.tables import READERS, Columns, Pair

Role = Literal["train", "valid", "test"]

ROLE_PATTERNS: dict[Role, str] = {
    "train": r"train",
    "test": r"(?<!la)test",
    "valid": r"(?<![a-z])(?:news)?(?:val|valid|validation|dev)(?![a-z])",
}


@dataclass(frozen=True)
class PairSet:
    """Two line-aligned files, or one table."""

    name: str
    files: tuple[Path, ...]
    columns: Columns

    @property
    def role(self) -> Role | None:
        return next((r for r, word in ROLE_PATTERNS.items() if re.search(word, self.name)), None)

    def read(self) -> list[Pair]:
        if len(self.files) == 1:
            [table] = self.files
            pairs = READERS[Path(_plain_name(table)).suffix](table, self.columns)
        else:
            sources, targets = map(read_lines, self.files)
            if len(sources) != len(targets):
                raise ValueError(
                    f"{self.files[0]} has {len(sources)} lines, "
                    f"but {self.files[1]} has {len(targets)}"
                )
            pairs = list(zip(sources, targets, strict=True))
        if not pairs:
            raise ValueError(f"{self} holds no sentence pairs")
        return pairs

    def __str__(self) -> str:
        return " and ".join(map(str, self.files))


@dataclass(frozen=True)
class Corpus:
    train: list[Pair]
    valid: list[Pair]
    test: list[Pair]  # empty if the data has a test set of its own


def find_sets(data: Path, source: str, target: str) -> list[PairSet]:
    """Every set in a folder, or the one that a file, or its name without the ending, is of."""
    columns = Columns(source, target)
    folder = data if data.is_dir() else data.parent
    files = {_plain_name(path): path for path in sorted(folder.glob("[!.]*")) if path.is_file()}
    ending, other_ending = f".{source}".lower(), f".{target}".lower()
    sets = []
    for name, path in files.items():
        stem, suffix = Path(name).stem, Path(name).suffix
        if suffix in READERS:
            sets.append(PairSet(stem, (path,), columns))
        elif suffix == ending and stem + other_ending in files:
            sets.append(PairSet(stem, (path, files[stem + other_ending]), columns))
    if not data.is_dir():
        wanted = _plain_name(data)
        sets = [each for each in sets if wanted in (each.name, *map(_plain_name, each.files))]
    if not sets:
        raise ValueError(
            f"{data} is not, and does not hold, a pair NAME{ending} and NAME{other_ending} "
            f"or a table ({', '.join(READERS)})"
        )
    return sets


def find_test_set(data: Path, source: str, target: str) -> PairSet:
    """The only set; of several, the last with "test" in its name, which is usually the newest."""
    sets = find_sets(data, source, target)
    candidates = sets if len(sets) == 1 else [each for each in sets if each.role == "test"]
    if not candidates:
        names = ", ".join(each.name for each in sets)
        raise ValueError(f"{data} holds no test set; add one of {names} to the path")
    return candidates[-1]


def read_corpus(data: Path, source: str, target: str, held_out: int) -> Corpus:
    """Where the data has no validation or test set, up to `held_out` sources are set aside."""
    sets = find_sets(data, source, target)
    roles = [each.role or "train" for each in sets] if data.is_dir() else ["train"] * len(sets)
    if "train" not in roles:
        raise ValueError(
            f"{data} holds only validation and test sets; give one's file to train on it"
        )

    def read(role: Role) -> list[Pair]:
        chosen = [each for each, its_role in zip(sets, roles, strict=True) if its_role == role]
        tidy = ((" ".join(a.split()), " ".join(b.split())) for s in chosen for a, b in s.read())
        return [pair for pair in tidy if all(pair)]

    train, valid, test = read("train"), read("valid"), list[Pair]()
    if not valid:
        train, valid = _hold_out(train, held_out)
    if "test" not in roles:
        train, test = _hold_out(train, held_out)
    if not train:
        raise ValueError(f"{data} has too few pairs to set some aside and train on the rest")
    return Corpus(train, valid, test)


def _hold_out(pairs: list[Pair], most: int) -> tuple[list[Pair], list[Pair]]:
    """A source may recur with other translations; none of them stays in training."""
    by_source = dict(pairs)
    count = max(1, min(most, len(by_source) // 20))
    shuffled = sorted(by_source, key=lambda text: hashlib.blake2s(text.encode()).digest())
    chosen = {text: by_source[text] for text in shuffled[:count]}
    return [pair for pair in pairs if pair[0] not in chosen], list(chosen.items())


def _plain_name(path: Path) -> str:
    return path.name.lower().removesuffix(".gz").removesuffix(".txt")
