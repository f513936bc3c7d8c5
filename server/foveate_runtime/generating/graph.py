"""Running a bundle's generator graph. docs/bundles.md lists its inputs and outputs."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.errors import NOT_FINITE, RunFailed
from foveate_runtime.generating.frames import Frame
from foveate_runtime.images import as_png
from foveate_runtime.manifest import GenerationSpec
from foveate_runtime.sessions import Sessions


class GeneratorGraph:
    """A row is a few frames of one request."""

    def __init__(self, sessions: Sessions, spec: GenerationSpec) -> None:
        self._session, self._spec = sessions["generator"], spec

    def cost(self, row: Sequence[Frame]) -> int:
        return len(row) * self._spec.tokens

    def levels(self, frames: Sequence[Frame]) -> NDArray[np.float32]:
        """[frames, size, size, 3], from 0 up to 256"""
        levels: NDArray[np.float32] = self._session.run(["levels"], graph_inputs(frames))[0]
        return levels

    def run(self, rows: Sequence[Sequence[Frame]]) -> list[list[bytes]]:
        """PNG files. They are encoded here, on a worker, which keeps the event loop free."""
        levels = self.levels(list(chain.from_iterable(rows)))
        if not np.isfinite(levels).all():
            raise RunFailed(NOT_FINITE)
        files = map(as_png, levels.astype(np.uint8))
        return [list(islice(files, len(row))) for row in rows]


def graph_inputs(frames: Sequence[Frame]) -> dict[str, NDArray[Any]]:
    latents, classes, blends = zip(*frames, strict=True)
    return {
        "latents": np.stack(latents),
        "classes": np.array(classes, np.int64),
        "blends": np.array(blends, np.float32),
    }
