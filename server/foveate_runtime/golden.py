"""What a bundle's graphs computed at export, and whether they compute it on this machine."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.classifying.graph import ClassifierGraph
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.stepper import force
from foveate_runtime.devices import CPU, Device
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
from foveate_runtime.sessions import Sessions

GOLDEN_FILE = "golden.npz"
ROWS, LENGTH, STEPS, LOGITS = 2, 8, 3, 100
FP32_TOLERANCE = 1e-3
GPU_TOLERANCE = 1e-2  # a GPU rounds the operands of fp32 products to ten bits too

Array = NDArray[Any]


class GoldenRecord:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec, self._arrays = spec, {"inputs": _inputs(spec)}

    def add(self, precision: Precision, sessions: Sessions) -> None:
        self._arrays[precision] = _outputs(self._spec, sessions, self._arrays["inputs"], CPU)

    def save(self, folder: Path) -> None:
        np.savez(folder / GOLDEN_FILE, allow_pickle=False, **self._arrays)


def verify(
    golden: Path | None, spec: ModelSpec, precision: Precision, sessions: Sessions, device: Device
) -> None:
    """This also warms the graphs. A bundle that has no record need only give finite numbers."""
    if golden is None:
        if not np.isfinite(_outputs(spec, sessions, _inputs(spec), device)).all():
            raise BundleError(f"its {precision} graphs compute a NaN or an infinity")
        return
    with np.load(golden, allow_pickle=False) as recorded:
        expected = recorded[precision]
        error = _distance(_outputs(spec, sessions, recorded["inputs"], device), expected)
        # Processors round differently, which can move a result as far as lower precision did.
        tolerance = (GPU_TOLERANCE if precision == "fp16" else FP32_TOLERANCE) + 2 * _distance(
            expected, recorded["fp32"]
        )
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


def _outputs(spec: ModelSpec, sessions: Sessions, inputs: Array, device: Device) -> Array:
    if isinstance(spec, GenerationSpec):
        levels = GeneratorGraph(sessions, spec).levels([Frame(each, (0, 0)) for each in inputs])
        return levels[:, ::4, ::4] - 128
    if isinstance(spec, ClassificationSpec):
        return np.array([each.scores for each in ClassifierGraph(sessions, spec).run(list(inputs))])
    targets = np.insert(inputs, 0, spec.decoder.start_token, axis=1)[:, :STEPS]
    tokens = np.arange(min(LOGITS, spec.decoder.vocabulary_size - 1))  # the last may be a ban
    asked = np.tile(tokens, (*targets.shape, 1))
    steps = np.array(
        [*force(Graphs(sessions, spec.decoder, device), inputs.tolist(), targets, asked)]
    )
    centred: Array = steps - steps.mean(2, keepdims=True)
    return centred


def _distance(actual: Array, expected: Array) -> float:
    """Relative, except between results that are near zero."""
    return float(np.linalg.norm(actual - expected) / max(1, float(np.linalg.norm(expected))))
