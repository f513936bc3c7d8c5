"""A translator's graphs against PyTorch, at shapes that they were not traced at."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from foveate_export.exporting.samples import endless_text
from foveate_export.models.translation_model import TranslationModel
from foveate_runtime.decoding.cache import Cache
from foveate_runtime.decoding.graphs import Graphs, Stepper
from foveate_runtime.manifest import DecoderSpec
from foveate_runtime.sessions import InferenceSession

LONG_RUN = 136  # past 128, where T5's relative positions saturate
COMPARED_TOKENS = 64


@dataclass(frozen=True)
class Probe:
    name: str
    sources: list[list[int]]
    target: Tensor  # [batch, steps]: fed to the decoder, whatever it predicts
    tokens: Tensor  # [batch, steps, compared]: the likeliest, according to PyTorch
    log_probabilities: Tensor  # of those tokens


def make_probes(model: TranslationModel, spec: DecoderSpec) -> list[Probe]:
    longest = spec.max_source_tokens
    cases = {
        "one source of one token": ([1], 2),
        "the longest source": ([longest], 3),
        "five uneven sources": ([9, 1, 33, longest, 20], 4),
        "a long cached run": ([12, 5], LONG_RUN),
    }
    source_text = endless_text(model.source_tokenizer, model.source_language)
    target_text = endless_text(model.target_tokenizer, model.target_language)
    probes = []
    for name, (wanted, steps) in cases.items():
        lengths = [min(length, longest) for length in wanted]
        sources = [[*islice(source_text, length - 1), spec.end_token] for length in lengths]
        fed = min(steps, spec.max_target_tokens) - 1
        target = torch.tensor([[spec.start_token, *islice(target_text, fed)] for _ in sources])
        padded = pad_sequence([torch.tensor(source) for source in sources], batch_first=True)
        with torch.no_grad():
            logits = model.network(padded, torch.tensor(lengths), target)
        top = logits.log_softmax(-1).topk(min(COMPARED_TOKENS, spec.vocabulary_size // 2))
        probes.append(Probe(name, sources, target, top.indices, top.values))
    return probes


def parity_errors(
    sessions: Mapping[str, InferenceSession], spec: DecoderSpec, probes: list[Probe]
) -> dict[str, float]:
    graphs, errors = Graphs(sessions, spec), {}
    for probe in probes:
        logits = torch.stack(list(_run(graphs, probe)), dim=1)
        actual, expected = logits.log_softmax(-1).gather(-1, probe.tokens), probe.log_probabilities
        spread = expected - expected.mean(-1, keepdim=True)
        errors[probe.name] = float((actual - expected).norm() / spread.norm())
    return errors


def _run(graphs: Graphs, probe: Probe) -> Iterator[Tensor]:
    """Each step's logits, through the same caches and bindings that serve requests."""
    cache = Cache(graphs.spec, len(probe.sources))
    stepper = Stepper(graphs, cache)
    encoded = zip(probe.sources, graphs.encode(probe.sources), strict=True)
    rows = [cache.add(len(source), states) for source, states in encoded]
    for tokens in probe.target.T.tolist():
        for row, token in zip(rows, tokens, strict=True):
            row.token = token
        yield torch.from_numpy(np.copy(stepper.step(rows, [], 1).logits))
