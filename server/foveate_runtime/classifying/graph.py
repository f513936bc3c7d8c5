"""Running a bundle's classifier graph. docs/bundles.md lists its inputs and outputs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.errors import NOT_FINITE, RunFailed
from foveate_runtime.manifest import ClassificationSpec, ImageSpec
from foveate_runtime.sessions import Sessions, padded_tokens

Row = NDArray[Any]  # a window's tokens, or a picture's pixels


class Reading(NamedTuple):
    """What the graph made of one row."""

    scores: NDArray[np.float32]  # [labels]: logits
    attention: NDArray[np.float32]  # [tokens] or [grid rows, grid columns]


class ClassifierGraph:
    def __init__(self, sessions: Sessions, spec: ClassificationSpec) -> None:
        self.spec = spec
        self._session = sessions["classifier"]

    def cost(self, row: Row) -> int:
        """In tokens."""
        return self.spec.input.tokens if isinstance(self.spec.input, ImageSpec) else len(row)

    def run(self, rows: Sequence[Row]) -> list[Reading]:
        if isinstance(self.spec.input, ImageSpec):
            return list(map(Reading, *self._compute({"pixels": np.stack(rows)}), strict=True))
        if self.spec.run_alone and len(rows) > 1:
            return [self.run([row])[0] for row in rows]
        scores, attention = self._compute(padded_tokens(rows))
        return [Reading(scores[i], attention[i, : len(row)]) for i, row in enumerate(rows)]

    def _compute(self, inputs: Mapping[str, NDArray[Any]]) -> Reading:
        batch = Reading(*self._session.run(list(Reading._fields), inputs))
        if not np.isfinite(batch.scores).all():
            raise RunFailed(NOT_FINITE)
        return batch
