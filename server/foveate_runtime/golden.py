"""What a bundle's graphs computed at export, and whether they compute it on this machine."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.classifying.graph import ClassifierGraph
from foveate_runtime.decoding.cache import Cache
from foveate_runtime.decoding.graphs import Graphs, Stepper
from foveate_runtime.errors import BundleError
from foveate_runtime.generating.frames import Frame
from foveate_runtime.generating.graph import GeneratorGraph
from foveate_runtime.manifest import (
    ClassificationSpec,
    GenerationSpec,
    ImageSpec,
    ModelSpec,
    Precision,
    TranslationSpec,
    WindowSpec,
)
from foveate_runtime.sessions import InferenceSession

GOLDEN_FILE = "golden.npz"
ROWS, LENGTH, STEPS, LOGITS = 2, 8, 3, 100
FP32_TOLERANCE = 1e-3

Array = NDArray[Any]
Sessions = Mapping[str, InferenceSession]


class GoldenRecord:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._arrays = spec, {"inputs": _inputs(spec)}

    def add(self, precision: Precision, sessions: Sessions) -> None:
        self._arrays[precision] = _outputs(self._spec, sessions, self._arrays["inputs"])

    def save(self, folder: Path) -> None:
        np.savez(folder / GOLDEN_FILE, allow_pickle=False, **self._arrays)


def verify(golden: Path | None, spec: ModelSpec, precision: Precision, sessions: Sessions) -> None:
    """This also warms the graphs. A bundle that has no record need only give finite numbers."""
    if golden is None:
        if not np.isfinite(_outputs(spec, sessions, _inputs(spec))).all():
            raise BundleError(f"its {precision} graphs compute a NaN or an infinity")
        return
    with np.load(golden, allow_pickle=False) as recorded:
        expected = recorded[precision]
        error = _distance(_outputs(spec, sessions, recorded["inputs"]), expected)
        # Processors round differently, which can move a result as far as lower precision did.
        tolerance = FP32_TOLERANCE + 2 * _distance(expected, recorded["fp32"])
    if not error <= tolerance:
        raise BundleError(
            f"on this machine, the {precision} graphs of {golden.parent} miss their golden "
            f"outputs by {error:.2g}, and may miss by {tolerance:.2g}"
        )


def _inputs(spec: ModelSpec) -> Array:
    random = np.random.default_rng(0)
    match spec:
        case GenerationSpec():
            return random.standard_normal((ROWS, spec.latent_size), np.float32)
        case ClassificationSpec(input=ImageSpec(size=size)):
            return random.integers(256, size=(1, size, size, 3), dtype=np.uint8)
        case ClassificationSpec(input=WindowSpec() as window):
            length = min(LENGTH, window.max_tokens)
        case TranslationSpec(decoder=decoder):
            length = min(LENGTH, decoder.max_source_tokens, decoder.max_target_tokens)
    return random.integers(5, 50, (ROWS, length))  # tokens that any vocabulary has


def _outputs(spec: ModelSpec, sessions: Sessions, inputs: Array) -> Array:
    if isinstance(spec, GenerationSpec):
        levels = GeneratorGraph(sessions, spec).levels([Frame(each, (0, 0)) for each in inputs])
        return levels[:, ::4, ::4] - 128
    if isinstance(spec, ClassificationSpec):
        return np.array([each.scores for each in ClassifierGraph(sessions, spec).run(list(inputs))])
    graphs, cache = Graphs(sessions, spec.decoder), Cache(spec.decoder, len(inputs))
    rows = [cache.add(inputs.shape[1], states) for states in graphs.encode(inputs.tolist())]
    stepper, steps = Stepper(graphs, cache), []
    for tokens in inputs.T[:STEPS].tolist():
        logits = stepper.step(rows, [], 1).logits[:, :-1][:, :LOGITS]  # the last may be a ban
        steps.append(logits - logits.mean(1, keepdims=True))  # int8 may shift them all
        for row, token in zip(rows, tokens, strict=True):
            row.token = token
    return np.array(steps)


def _distance(actual: Array, expected: Array) -> float:
    """Relative, except between results that are near zero."""
    return float(np.linalg.norm(actual - expected) / max(1, float(np.linalg.norm(expected))))
