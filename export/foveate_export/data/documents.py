"""Texts as a classifier is trained on them: whole, in the windows that serving will read."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from foveate_export.data.batches import TOKENIZE_AT_ONCE
from foveate_export.data.bucketing import Indices, bucket, pad
from foveate_export.data.labelled import Example
from foveate_runtime.text import tokenize
from foveate_runtime.windows import Tokens, WindowCodec


class Documents:
    def __init__(self, examples: Sequence[Example], codec: WindowCodec, batch_tokens: int) -> None:
        self._batch_tokens = batch_tokens
        self._windows: list[list[Tokens]] = []
        for start in range(0, len(examples), TOKENIZE_AT_ONCE):
            texts = [str(each.content) for each in examples[start : start + TOKENIZE_AT_ONCE]]
            self._windows += map(codec.split, tokenize(codec.tokenizer, texts))
        for example, windows in zip(examples, self._windows, strict=True):
            if not windows:
                raise ValueError(f"{example.where} has nothing that the vocabulary can read")
        self._counts = np.array([len(windows) for windows in self._windows])
        self._lengths = np.array([len(windows[-1]) for windows in self._windows])

    def batches(self, seed: Sequence[int]) -> list[Indices]:
        random = np.random.default_rng(seed)
        order = np.lexsort((random.random(len(self._windows)), self._counts, self._lengths))
        return bucket(order, self._lengths, self._batch_tokens, random, self._counts)

    def scores(self, network: nn.Module, indices: Indices, device: torch.device) -> Tensor:
        """[examples, classes]: the mean over each text's windows."""
        windows = [window for index in indices for window in self._windows[index]]
        lengths = torch.tensor([len(window) for window in windows], device=device)
        scores, _ = network(pad(windows).to(device), lengths)
        return torch.stack([each.mean(0) for each in scores.split(self._counts[indices].tolist())])
