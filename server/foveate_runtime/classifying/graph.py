"""Running a bundle's classifier graph. docs/bundles.md lists its inputs and outputs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.manifest import ClassificationSpec, ImageSpec
from foveate_runtime.sessions import InferenceSession, padded_tokens

Row = NDArray[Any]  # a window's tokens, or a picture's pixels


class Reading(NamedTuple):
    """What the graph made of one row."""

    scores: NDArray[np.float32]  # [labels]: logits
    attention: NDArray[np.float32]  # [tokens] or [grid rows, grid columns]


class ClassifierGraph:
    def __init__(self, sessions: Mapping[str, InferenceSession], spec: ClassificationSpec) -> None:
        self.spec = spec
        self._session = sessions["classifier"]

    def cost(self, row: Row) -> int:
        """In tokens."""
        return self.spec.input.tokens if isinstance(self.spec.input, ImageSpec) else len(row)

    def run(self, rows: Sequence[Row]) -> list[Reading]:
        outputs = list(Reading._fields)
        if isinstance(self.spec.input, ImageSpec):
            return list(map(Reading, *self._session.run(outputs, {"pixels": np.stack(rows)})))
        if self.spec.run_alone and len(rows) > 1:
            return [self.run([row])[0] for row in rows]
        scores, attention = self._session.run(outputs, padded_tokens(rows))
        return [Reading(scores[i], attention[i, : len(row)]) for i, row in enumerate(rows)]
