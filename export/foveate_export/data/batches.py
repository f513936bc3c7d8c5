"""Tokenised pairs, in batches of similar length."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foveate_export.data.bucketing import Indices, bucket, pad
from foveate_export.data.corpus import Pair
from foveate_export.models.translation_model import TranslationModel

IGNORED = -100  # cross_entropy's default ignore_index
TOKENIZE_AT_ONCE = 10_000


class Batch(NamedTuple):
    source: Tensor  # [batch, source length]
    source_lengths: Tensor
    target: Tensor  # [batch, target length]: the start token, then the labels but the last
    labels: Tensor  # the translation and the end token, then IGNORED

    @property
    def inputs(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.source, self.source_lengths, self.target


class Examples:
    """The pairs that fit the model. `kept` has each one's position among those given."""

    def __init__(self, pairs: Sequence[Pair], model: TranslationModel) -> None:
        self._start_token = model.start_token
        self._sources: list[NDArray[np.int32]] = []
        self._labels: list[NDArray[np.int32]] = []
        self.kept: list[int] = []
        codec = model.codec
        max_source, max_target = model.network.config.max_lengths
        for start in range(0, len(pairs), TOKENIZE_AT_ONCE):
            sources, targets = zip(*pairs[start : start + TOKENIZE_AT_ONCE], strict=True)
            tokenized = zip(codec.encode(sources), codec.encode_targets(targets), strict=True)
            for index, (source, target) in enumerate(tokenized, start):
                if 0 < len(source) <= max_source and len(target) < max_target:
                    self._sources.append(np.array(source, np.int32))
                    self._labels.append(np.array([*target, model.end_token], np.int32))
                    self.kept.append(index)
        if not self.kept:
            raise ValueError(f"no pair fits the model's limit of {max_source} tokens")
        self.source_lengths = np.array([len(each) for each in self._sources])
        self.target_lengths = np.array([len(each) for each in self._labels])

    def __len__(self) -> int:
        return len(self.kept)

    def batches(self, tokens: int, seed: Sequence[int] = (0,)) -> list[Indices]:
        """Every example once, in batches whose longer side pads to at most `tokens` tokens.

        The seed changes the batches' members and order, but not their number.
        """
        random = np.random.default_rng(seed)
        order = np.lexsort((random.random(len(self)), self.source_lengths, self.target_lengths))
        return bucket(order, np.maximum(self.source_lengths, self.target_lengths), tokens, random)

    def batch(self, indices: Indices, device: torch.device) -> Batch:
        source = pad([self._sources[index] for index in indices])
        labels = pad([self._labels[index] for index in indices], IGNORED)
        target = labels.roll(1, dims=1).clamp(min=0)
        target[:, 0] = self._start_token
        lengths = torch.from_numpy(self.source_lengths[indices])
        return Batch(*(each.to(device) for each in (source, lengths, target, labels)))
