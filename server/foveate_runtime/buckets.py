"""A convolutional graph at a few batch sizes, each in a warm session of its own.

The CUDA provider plans every convolution anew when its shape differs from that of the last run.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.onnx_runtime import InferenceSession
from foveate_runtime.sessions import input_types

GROWTH = 8  # from one size to the next


class Buckets:
    """Runs like a session whose inputs and outputs vary only in their number of rows."""

    def __init__(self, open_session: Callable[[], InferenceSession], most_rows: int) -> None:
        smaller = (GROWTH**power for power in range(most_rows.bit_length()))
        sizes = sorted({min(size, most_rows) for size in (*smaller, most_rows)})
        self._sessions = {size: open_session() for size in sizes}
        for size, session in self._sessions.items():
            types, inputs = input_types(session), session.get_inputs()
            session.run(
                None, {i.name: np.zeros([size, *i.shape[1:]], types[i.name]) for i in inputs}
            )

    def run(self, outputs: Sequence[str], inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        [rows] = set(map(len, inputs.values()))
        size = min(size for size in self._sessions if size >= rows)
        padded = {name: np.resize(each, (size, *each.shape[1:])) for name, each in inputs.items()}
        return [each[:rows] for each in self._sessions[size].run(outputs, padded)]
