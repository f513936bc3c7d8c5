"""The calls that a load test makes."""

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foveate import inputs
from foveate.calls import Content
from foveate.client import AsyncClient
from foveate.commands.demo import PICTURE
from foveate.results import Model

TEXTS = (
    "Thank you for your order.",
    "The train to the airport leaves every twenty minutes.",
    "We could not find an account with that address, so please check it and try again.",
    "The film starts slowly, but its last hour is among the best that I have seen this year.",
    "After months of talks, the two companies agreed on Tuesday to build a factory near the coast, "
    "which is expected to employ more than two thousand people by the end of the decade.",
)


@dataclass(frozen=True)
class Workload:
    model: Model
    contents: Sequence[Content]
    batch: int  # inputs or images in a call
    options: Mapping[str, Any]

    def call(self, client: AsyncClient, number: int) -> Awaitable[object]:
        """Calls go through the inputs in order, and round again."""
        name, first = self.model.name, number * self.batch
        if self.model.task == "generation":
            return client.generate(
                model=name, **{"seed": number, "count": self.batch, **self.options}
            )
        part: Any = [
            self.contents[i % len(self.contents)] for i in range(first, first + self.batch)
        ]
        send = client.translate if self.model.task == "translation" else client.classify
        return send(part, model=name, **self.options)


def read_contents(model: Model, path: Path | None) -> Sequence[Content]:
    """A file's lines, or its images; a folder's files. Without either, a few built-in inputs."""
    kind = model.input or "text"
    if path is None:
        return [PICTURE.read_bytes()] if kind == "image" else TEXTS
    if model.task == "generation":
        raise ValueError("a generator takes no --file; each call has a seed of its own")
    if kind == "image" or path.is_dir():
        return [inputs.load(each, kind) for each in inputs.expand(str(path), kind)]
    if lines := [line for line in inputs.read_lines(path) if line.strip()]:
        return lines
    raise ValueError(f"{path} has no text")
