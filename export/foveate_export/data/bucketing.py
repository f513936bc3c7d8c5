"""Batches of sequences of similar length."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Indices = NDArray[np.intp]


def bucket(
    order: Indices,
    lengths: NDArray[np.int64],
    tokens: int,
    random: np.random.Generator,
    rows: NDArray[np.int64] | None = None,
) -> list[Indices]:
    """Runs of `order` that pad to at most `tokens`, shuffled. An example has `rows` sequences."""
    counts = np.ones_like(lengths) if rows is None else rows
    starts, longest, total = [0], 0, 0
    for index, (length, count) in enumerate(
        zip(lengths[order].tolist(), counts[order].tolist(), strict=True)
    ):
        longest, total = max(longest, length), total + count
        if index > starts[-1] and total * longest > tokens:
            starts.append(index)
            longest, total = length, count
    batches = np.split(order, starts[1:])
    return [batches[index] for index in random.permutation(len(batches))]


def pad(rows: Sequence[NDArray[np.int32]], value: int = 0) -> Tensor:
    padded = np.full((len(rows), max(map(len, rows))), value, np.int64)
    for into, row in zip(padded, rows, strict=True):
        into[: len(row)] = row
    return torch.from_numpy(padded)
