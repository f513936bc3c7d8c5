"""Text files, plain or gzipped."""

import gzip
import zlib
from pathlib import Path


def read_text(path: Path) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from error


def read_lines(path: Path) -> list[str]:
    """A file's lines, less any blank ones at its end."""
    text = read_text(path).rstrip()
    # Not splitlines(), which also breaks at characters such as U+0085 inside a sentence.
    return text.split("\n") if text else []
