"""Telling a folder's training data from its validation and test data, whatever the task."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Role = Literal["train", "valid", "test"]

ROLE_PATTERNS: dict[Role, str] = {
    "train": r"train",
    "test": r"(?<!la)test",
    "valid": r"(?<![a-z])(?:news)?(?:val|valid|validation|dev)(?![a-z])",
}


@dataclass(frozen=True)
class DataSet[Item]:
    name: str
    files: tuple[Path, ...]
    reader: Callable[..., list[Item]]  # takes the files

    @property
    def role(self) -> Role | None:
        return next((r for r, word in ROLE_PATTERNS.items() if re.search(word, self.name)), None)

    def read(self) -> list[Item]:
        if items := self.reader(*self.files):
            return items
        raise ValueError(f"{' and '.join(map(str, self.files))} holds no examples")


@dataclass(frozen=True)
class Corpus[Item]:
    train: list[Item]
    valid: list[Item]
    test: list[Item]  # empty if the data has a test set of its own


def plain_name(path: Path) -> str:
    return path.name.lower().removesuffix(".gz").removesuffix(".txt")


def neighbours(data: Path) -> dict[str, Path]:
    """The files in the folder `data`, or beside the file `data`, by their plain names."""
    folder = data if data.is_dir() else data.parent
    return {plain_name(path): path for path in sorted(folder.glob("[!.]*")) if path.is_file()}


def named_by[Item](data: Path, sets: Sequence[DataSet[Item]]) -> list[DataSet[Item]]:
    """A folder names all its sets. A file, or its name without the ending, names one."""
    wanted = plain_name(data)
    return [s for s in sets if data.is_dir() or wanted in (s.name, *map(plain_name, s.files))]


def choose_test_set[Item](data: Path, sets: Sequence[DataSet[Item]]) -> DataSet[Item]:
    """The only set; of several, the last with "test" in its name, which is usually the newest."""
    candidates = sets if len(sets) == 1 else [each for each in sets if each.role == "test"]
    if not candidates:
        names = ", ".join(each.name for each in sets)
        raise ValueError(f"{data} holds no test set; add one of {names} to the path")
    return candidates[-1]


def split[Item](
    data: Path,
    sets: Sequence[DataSet[Item]],
    tidy: Callable[[list[Item]], list[Item]],
    identity: Callable[[Item], bytes],
    held_out: int,
) -> Corpus[Item]:
    """Where the data has no validation or test set, up to `held_out` inputs are set aside."""
    roles = [each.role or "train" for each in sets] if len(sets) > 1 else ["train"]
    if "train" not in roles:
        raise ValueError(f"{data} holds only validation and test sets; give one to train on it")

    def read(role: Role) -> list[Item]:
        chosen = [each for each, its_role in zip(sets, roles, strict=True) if its_role == role]
        return tidy([item for each in chosen for item in each.read()])

    train, valid, test = read("train"), read("valid"), list[Item]()
    if not valid:
        train, valid = hold_out(train, identity, held_out, share=1 / 20)
    if "test" not in roles:
        train, test = hold_out(train, identity, held_out, share=1 / 20)
    if not train:
        raise ValueError(f"{data} has too few examples to set some aside and train on the rest")
    return Corpus(train, valid, test)


def hold_out[Item](
    items: list[Item], identity: Callable[[Item], bytes], most: int, share: float = 1
) -> tuple[list[Item], list[Item]]:
    """The rest, and a fixed random choice. An input that recurs is never in both."""
    digests = [hashlib.blake2s(identity(item)).digest() for item in items]
    distinct = dict(zip(digests, items, strict=True))
    count = max(1, min(most, int(len(distinct) * share)))
    chosen = {digest: distinct[digest] for digest in sorted(distinct)[:count]}
    rest = [item for digest, item in zip(digests, items, strict=True) if digest not in chosen]
    return rest, list(chosen.values())
