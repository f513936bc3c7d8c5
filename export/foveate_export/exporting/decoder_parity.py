"""A translator's graphs against PyTorch, at shapes that they were not traced at."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from foveate_export.exporting.samples import endless_text
from foveate_export.models.translation_model import TranslationModel
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.stepper import force
from foveate_runtime.manifest import DecoderSpec
from foveate_runtime.sessions import Sessions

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


def parity_errors(sessions: Sessions, spec: DecoderSpec, probes: list[Probe]) -> dict[str, float]:
    graphs, errors = Graphs(sessions, spec), {}
    for probe in probes:
        steps = force(graphs, probe.sources, probe.target.numpy(), probe.tokens.numpy())
        actual, expected = torch.from_numpy(np.stack([*steps], axis=1)), probe.log_probabilities
        # Centred, because a shortlist's are normalised over the shortlist.
        actual, expected = (each - each.mean(-1, keepdim=True) for each in (actual, expected))
        errors[probe.name] = float((actual - expected).norm() / expected.norm())
    return errors
