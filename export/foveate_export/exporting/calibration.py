"""What a translator's states look like while it translates."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from foveate_export.exporting.samples import endless_text
from foveate_export.models.translation_model import TranslationModel
from foveate_runtime.decoding.buffers import HostBuffer
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.prediction import Floats
from foveate_runtime.decoding.stepper import start_rows
from foveate_runtime.manifest import State

SOURCES, LENGTH, STEPS = 48, 16, 24


class Calibration(NamedTuple):
    peaks: dict[State, Floats]  # the largest magnitudes, [count]
    states: Floats  # the output layer's inputs, [tokens, width]


def calibrate(model: TranslationModel, graphs: Graphs) -> Calibration:
    """`graphs` are in fp32."""
    spec, sources = graphs.spec, _sources(model, graphs.spec.max_source_tokens)
    stepper, rows = start_rows(graphs, sources)
    fed = []
    for _ in range(min(STEPS, spec.max_target_tokens)):
        fed.append([row.token for row in rows])
        for row, best in zip(rows, stepper.step(rows, {})[0].logits.argmax(1), strict=True):
            row.token = int(best)
    peaks = {
        state: np.abs(buffer.array[..., : rows[0].length(state), :]).max(axis=(1, 2, 3, 4))
        for state, buffer in stepper.cache.buffers.items()
        if isinstance(buffer, HostBuffer)
    }

    seen, target = [], torch.tensor(fed).T
    hook = model.network.output.register_forward_pre_hook(lambda _, given: seen.extend(given))
    with hook, torch.no_grad():
        model.network(torch.tensor(sources), torch.tensor([*map(len, sources)]), target)
    unfinished = (target[:, 1:] == spec.end_token).cumsum(1) == 0
    return Calibration(peaks, seen[0][:, 1:][unfinished].numpy())


def _sources(model: TranslationModel, most_tokens: int) -> list[list[int]]:
    """All of one length. Half are running text; the rest are rare words, which get copied."""
    text = endless_text(model.source_tokenizer, model.source_language)
    length = max(1, min(LENGTH, most_tokens - len(model.source_prefix) - 1))
    size = model.source_tokenizer.get_vocab_size(with_added_tokens=False)
    words = np.random.default_rng(0).integers(size, size=(SOURCES, length)).tolist()
    words += [[*islice(text, length)] for _ in range(SOURCES)]
    return [[*model.source_prefix, *each, model.end_token][-most_tokens:] for each in words]
