"""Running a bundle's encoder and step graphs. docs/bundles.md lists their inputs and outputs."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.decoding.cache import Cache, Floats, Row
from foveate_runtime.manifest import DecoderSpec
from foveate_runtime.sessions import DEVICE, InferenceSession, padded_tokens


class Graphs:
    """The weights, loaded once and shared by all workers."""

    def __init__(self, sessions: Mapping[str, InferenceSession], spec: DecoderSpec) -> None:
        self.spec = spec
        self.encoder = sessions["encoder"]
        self.step = sessions["step"]
        # An RNN without attention has no such output, nor has a step graph of release 0.1.
        shapes = {output.name: output.shape for output in self.step.get_outputs()}
        self.attention_heads: int = shapes.get("attention_scores", [0, 0])[1]

    def encode(self, sources: Sequence[Sequence[int]]) -> list[dict[str, Floats]]:
        """Each source's first states by name, as `Cache.add` takes them."""
        if self.spec.encode_alone and len(sources) > 1:
            return [self.encode([source])[0] for source in sources]
        states = [state for state in self.spec.states if state.kind != "growing"]
        outputs = self.encoder.run([state.name for state in states], padded_tokens(sources))
        encoded: list[dict[str, Floats]] = [{} for _ in sources]
        for state, packed in zip(states, outputs, strict=True):
            ends = np.cumsum([state.length(len(source), 0) for source in sources])
            for own, part in zip(encoded, np.split(packed, ends[:-1]), strict=True):
                own[state.name] = part
        return encoded


class StepOutput(NamedTuple):
    logits: Floats  # [rows, vocabulary], valid until the next step
    top_tokens: NDArray[np.int64]  # [ranked rows, top_k]
    top_log_probabilities: Floats  # [ranked rows, top_k]
    attention: list[Floats]  # for each watched row, its heads' mean weights over the source


class Stepper:
    """The step graph, bound to one worker's cache."""

    def __init__(self, graphs: Graphs, cache: Cache) -> None:
        self._session = graphs.step
        self._heads = graphs.attention_heads
        self._watches = any(each.name == "watched" for each in graphs.step.get_inputs())
        self._cache = cache
        self._binding = graphs.step.io_binding()
        self._logits = np.empty((cache.slots, graphs.spec.vocabulary_size), np.float32)
        self._bound_rows = 0
        # Attention appends in place when its input and output are the same memory.
        # A replaced state may be read after its successor is written, so that goes elsewhere.
        self._successors = {
            buffer: np.empty_like(buffer.array)
            for buffer in cache.buffers
            if buffer.state.kind == "replaced"
        }

    def step(
        self,
        rows: Sequence[Row],
        ranked_slots: Sequence[int],
        top_k: int,
        watched: Sequence[Row] = (),
    ) -> StepOutput:
        """Feed each row its token. `rows` fill the cache's first slots, in order."""
        if len(rows) != self._bound_rows:
            self._bind_states(len(rows))
        top_k = min(top_k, self._logits.shape[1])
        inputs = {
            "tokens": [row.token for row in rows],
            "positions": [row.position for row in rows],
            "source_lengths": [row.source_length for row in rows],
            "ranked_rows": ranked_slots,
            "top_k": [top_k],
        }
        arrays = {name: np.array(values, np.int64) for name, values in inputs.items()}
        outputs: dict[str, NDArray[Any]] = {
            "logits": self._logits[: len(rows)],
            "top_tokens": np.empty((len(ranked_slots), top_k), np.int64),
            "top_log_probabilities": np.empty((len(ranked_slots), top_k), np.float32),
        }
        places = [(row.slot, place) for row in watched for place in range(row.source_length)]
        scores = np.empty((len(places), self._heads), np.float32)
        if self._watches:
            arrays["watched"] = np.array(places, np.int64).reshape(-1, 2)
        if self._heads:
            outputs["attention_scores"] = scores
        for name, array in arrays.items():
            self._binding.bind_input(name, *_describe(array))
        for name, result in outputs.items():
            self._binding.bind_output(name, *_describe(result))
        for row in rows:
            row.position += 1
        self._session.run_with_iobinding(self._binding)
        for buffer, successor in self._successors.items():
            buffer.array[:, : len(rows)] = successor[:, : len(rows)]
        ends = accumulate((row.source_length for row in watched), initial=0)
        attention = [_mean_softmax(scores[start:end]) for start, end in pairwise(ends)]
        return StepOutput(
            outputs["logits"], outputs["top_tokens"], outputs["top_log_probabilities"], attention
        )

    def _bind_states(self, rows: int) -> None:
        for buffer in self._cache.buffers:
            written = self._successors.get(buffer, buffer.array)
            for name, tensor in zip(buffer.state.inputs, buffer.array, strict=True):
                self._binding.bind_input(name, *_describe(tensor[:rows]))
            for name, tensor in zip(buffer.state.outputs, written, strict=True):
                self._binding.bind_output(name, *_describe(tensor[:rows]))
        self._bound_rows = rows


def _mean_softmax(scores: Floats) -> Floats:
    """[source positions, heads] -> [source positions]"""
    weights = np.exp(scores - scores.max(0))
    mean: Floats = (weights / weights.sum(0)).mean(1)
    return mean


def _describe(array: NDArray[Any]) -> tuple[str, int, type, tuple[int, ...], int]:
    """A contiguous array as IOBinding takes it. The caller keeps the array alive."""
    return DEVICE, 0, array.dtype.type, array.shape, array.ctypes.data
