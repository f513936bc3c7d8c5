"""Line-aligned parallel text on disk."""

import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ParallelText:
    source_file: Path
    target_file: Path
    sources: list[str]
    targets: list[str]


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8 file, plain or gzipped, less any blank ones at its end."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = file.read().rstrip()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from error
    # Not splitlines(), which also breaks at characters such as U+0085 inside a sentence.
    return text.split("\n") if text else []


def read_parallel(source_file: Path, target_file: Path) -> ParallelText:
    sources, targets = read_lines(source_file), read_lines(target_file)
    if len(sources) != len(targets):
        raise ValueError(
            f"{source_file} has {len(sources)} lines, but {target_file} has {len(targets)}"
        )
    if not sources:
        raise ValueError(f"{source_file} and {target_file} are empty")
    return ParallelText(source_file, target_file, sources, targets)


def find_test_set(data: Path, source: str, target: str) -> tuple[Path, Path]:
    """The files NAME.<source> and NAME.<target>, given one of them, NAME or their folder.

    Of several sets in a folder, the last with "test" in its name is taken: usually the newest.
    """
    folder = data if data.is_dir() else data.parent
    files = {_plain_name(path): path for path in sorted(folder.iterdir())}
    source, target = f".{source}".lower(), f".{target}".lower()
    names = [name.removesuffix(source) for name in files if name.endswith(source)]
    names = [name for name in names if name + target in files]
    if not data.is_dir():
        names = [n for n in names if _plain_name(data) in (n, n + source, n + target)]
    if not names:
        raise ValueError(f"{data} is not, and does not hold, a pair NAME{source} and NAME{target}")
    tests = [name for name in names if "test" in name]
    if len(names) > 1 and not tests:
        raise ValueError(f"{data} holds several sets; give one of {', '.join(names)} after it")
    name = max(tests or names)
    return files[name + source], files[name + target]


def _plain_name(path: Path) -> str:
    return path.name.lower().removesuffix(".gz").removesuffix(".txt")
