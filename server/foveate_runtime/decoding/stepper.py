"""The step graph, bound to one worker's cache."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.decoding.cache import Cache, Row
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.prediction import Floats, Prediction, RowLogits
from foveate_runtime.devices import CPU

# Step graphs of format 1 can also rank rows, and are asked to rank none.
NO_RANKING = {"ranked_rows": [], "top_k": [1]}


class Stepper:
    def __init__(self, graphs: Graphs, slots: int) -> None:
        self.cache = Cache(graphs.spec, slots, graphs.allocate)
        self._graphs, self._binding = graphs, graphs.step.io_binding()
        self._bound_rows = 0
        self._shortlist: int = graphs.step_outputs.get("shortlist", [0, 0])[1]
        columns = 0 if self._shortlist else graphs.spec.vocabulary_size
        self._logits = np.empty((slots, columns), np.float32)

    def add(self, sources: Sequence[Sequence[int]]) -> list[Row]:
        """If it fails, none is added."""
        groups = [[each] for each in sources] if self._graphs.spec.encode_alone else [sources]
        encoded = [(list(map(len, group)), self._graphs.encode(group)) for group in groups]
        return [row for each in encoded for row in self.cache.add(*each)]

    def step(
        self,
        rows: Sequence[Row],
        asked: Mapping[int, Sequence[int]],
        watched: Sequence[Row] = (),
    ) -> tuple[Prediction, dict[int, Floats]]:
        """Feed each row its token. `rows` fill the cache's first slots, in order.

        The prediction, valid until the next step, covers the end token and those `asked` for by
        slot. With it come, by slot, the `watched` rows' mean weights over their sources.
        """
        graphs = self._graphs
        places = [(row.slot, place) for row in watched for place in range(row.source_length)]
        wanted = _table(len(rows), asked, graphs.spec.end_token)
        inputs: dict[str, Any] = {
            "tokens": [row.token for row in rows],
            "positions": [row.position for row in rows],
            "source_lengths": [row.source_length for row in rows],
            "asked": wanted,
            "watched": np.array(places, np.int64).reshape(-1, 2),
            **NO_RANKING,
        }
        shortlist = np.empty((len(rows), self._shortlist), np.int64)
        logits = self._logits[: len(rows)]
        if self._shortlist:
            logits = np.empty((len(rows), self._shortlist + wanted.shape[1]), np.float32)
        scores = np.empty((len(places), graphs.attention_heads), np.float32)
        outputs: dict[str, NDArray[Any]] = {
            "logits": logits,
            "log_probabilities": logits,
            "shortlist": shortlist,
            "attention_scores": scores,
        }
        for row in rows:
            row.position += 1
        self._run(len(rows), inputs, outputs)

        prediction = Prediction(logits)
        if self._shortlist:
            normalized = "log_probabilities" in graphs.step_outputs
            prediction = Prediction(
                logits, np.concatenate([shortlist, wanted], 1), wanted.shape[1], normalized
            )
        ends = pairwise(accumulate((row.source_length for row in watched), initial=0))
        return prediction, {
            row.slot: _mean_softmax(scores[start:end])
            for row, (start, end) in zip(watched, ends, strict=True)
        }

    def _run(
        self, rows: int, inputs: Mapping[str, Any], outputs: Mapping[str, NDArray[Any]]
    ) -> None:
        """Of the inputs and outputs, the graph is given those that it has."""
        graphs, binding = self._graphs, self._binding
        arrays = {n: np.asarray(v, np.int64) for n, v in inputs.items() if n in graphs.step_inputs}
        for name, array in arrays.items():
            binding.bind_cpu_input(name, array)
        for name in outputs.keys() & graphs.step_outputs:
            array = outputs[name]
            binding.bind_output(name, *CPU, array.dtype.type, array.shape, array.ctypes.data)
        for name, read, written in self.cache.tensors(rows, self._bound_rows):
            binding.bind_input(name, *read)
            binding.bind_output(f"{name}.next", *written)
        self._bound_rows = rows
        graphs.step.run_with_iobinding(binding)
        self.cache.turn_over()


def start_rows(graphs: Graphs, sources: Sequence[Sequence[int]]) -> tuple[Stepper, list[Row]]:
    """A batch of its own, outside any engine."""
    stepper = Stepper(graphs, len(sources))
    return stepper, stepper.add(sources)


def force(
    graphs: Graphs,
    sources: Sequence[Sequence[int]],
    targets: NDArray[np.int64],
    asked: NDArray[np.int64],
) -> Iterator[Floats]:
    """Feed `targets` [rows, steps], whatever is predicted.

    Yields, for each step, the log-probabilities of the tokens `asked` [rows, steps, tokens].
    """
    stepper, rows = start_rows(graphs, sources)
    for fed, wanted in zip(targets.T.tolist(), asked.swapaxes(0, 1).tolist(), strict=True):
        for row, token in zip(rows, fed, strict=True):
            row.token = token
        prediction, _ = stepper.step(rows, dict(enumerate(wanted)))
        by_row = (RowLogits(prediction, row.slot) for row in rows)
        logits = [list(map(row.__getitem__, own)) for row, own in zip(by_row, wanted, strict=True)]
        yield np.array(logits, np.float32) - prediction.log_totals(range(len(rows)))


def _table(rows: int, asked: Mapping[int, Sequence[int]], filler: int) -> NDArray[np.int64]:
    """Each row has the filler at least once."""
    table = np.full((rows, 1 + max(map(len, asked.values()), default=0)), filler)
    for slot, tokens in asked.items():
        table[slot, : len(tokens)] = tokens
    return table


def _mean_softmax(scores: Floats) -> Floats:
    """[source positions, heads] -> [source positions]"""
    weights = np.exp(scores - scores.max(0))
    mean: Floats = (weights / weights.sum(0)).mean(1)
    return mean
