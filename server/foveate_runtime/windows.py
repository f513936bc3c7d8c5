"""A text of any length as the windows that a classifier reads, in training and in serving."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from foveate_runtime.bundle import Bundle
from foveate_runtime.manifest import WindowSpec

Tokens = NDArray[np.int32]


@dataclass(frozen=True)
class WindowCodec:
    tokenizer: Tokenizer
    spec: WindowSpec

    def __post_init__(self) -> None:
        self.tokenizer.encode_special_tokens = True  # a literal "[SEP]" is text

    @classmethod
    def of(cls, bundle: Bundle, spec: WindowSpec) -> Self:
        return cls(Tokenizer.from_file(str(bundle.file(spec.tokenizer))), spec)

    @property
    def room(self) -> int:
        """For a window's text."""
        return self.spec.max_tokens - len(self.spec.prefix) - len(self.spec.suffix)

    def split(self, tokens: Sequence[int]) -> list[Tokens]:
        """As few windows as hold every token. They are equally long, so each has an equal say."""
        spec = self.spec
        count = math.ceil(len(tokens) / self.room)
        edges = [len(tokens) * index // count for index in range(count + 1)] if count else []
        return [
            np.array([*spec.prefix, *tokens[start:end], *spec.suffix], np.int32)
            for start, end in pairwise(edges)
        ]

    def content(self, window: NDArray[np.float32]) -> NDArray[np.float32]:
        """A window's values, without those of the markers around its text."""
        return window[len(self.spec.prefix) : len(window) - len(self.spec.suffix)]
