"""What a step says of each row's next token, over the whole vocabulary or over a shortlist."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.decoding.search import Candidates

Floats = NDArray[np.float32]


@dataclass(slots=True)
class Prediction:
    logits: Floats  # [rows, columns]
    tokens: NDArray[np.int64] | None = None  # of each column; None: they are the vocabulary
    asked: int = 0  # the last columns, which are only there to be looked up
    normalized: bool = False  # the logits are log-probabilities

    def winners(self) -> list[Candidates]:
        """Each row's likeliest token, unscored; none where the logits are not finite."""
        # argmax prefers a NaN to any number, so the winner's logit vouches for the whole row.
        rows, columns = np.arange(len(self.logits)), self._contenders.argmax(axis=1)
        tokens = columns if self.tokens is None else self.tokens[rows, columns]
        best = zip(tokens.tolist(), self.logits[rows, columns].tolist(), strict=True)
        return [[(token, 0.0)] if math.isfinite(logit) else [] for token, logit in best]

    def ranked(self, slots: Sequence[int], count: int) -> list[Candidates]:
        """Those rows' likeliest tokens, best first. Their logits must be finite."""
        left, totals = self._contenders[slots], self.log_totals(slots)
        rows, ranks = np.arange(len(left)), []
        for _ in range(min(count, left.shape[1])):  # for a few, far quicker than a partition
            ranks.append(left.argmax(axis=1))
            left[rows, ranks[-1]] = -np.inf
        places = np.array(slots)[:, None], np.stack(ranks, axis=1)
        tokens = places[1] if self.tokens is None else self.tokens[places]
        scores = self.logits[places] - totals
        return [
            list(zip(*row, strict=True))
            for row in zip(tokens.tolist(), scores.tolist(), strict=True)
        ]

    def log_totals(self, slots: Sequence[int]) -> Floats:
        """[slots, 1]: what turns their logits into log-probabilities."""
        if self.normalized:
            return np.zeros((len(slots), 1), np.float32)
        logits = self._contenders[slots]
        logits -= (peaks := logits.max(axis=1, keepdims=True))
        totals: Floats = peaks + np.log(np.exp(logits, out=logits).sum(axis=1, keepdims=True))
        return totals

    @property
    def _contenders(self) -> Floats:
        return self.logits[:, : self.logits.shape[1] - self.asked]


@dataclass
class RowLogits:
    """One row's logits by token. A shortlist knows only its own tokens and those asked for."""

    prediction: Prediction
    slot: int

    def __getitem__(self, token: int) -> float:
        if self.prediction.tokens is None:
            return self.prediction.logits.item(self.slot, token)
        return self._known[token]

    def likeliest(self, count: int) -> list[int]:
        logits = self.prediction.logits[self.slot]
        if self.prediction.tokens is None:
            count = min(count, len(logits))
            tokens = np.argpartition(logits, -count)[-count:].tolist()
        else:
            tokens = [token for token, logit in self._known.items() if logit > -math.inf]
        return sorted(tokens, key=self.__getitem__, reverse=True)[:count]

    @cached_property
    def _known(self) -> dict[int, float]:
        assert self.prediction.tokens is not None
        row = self.prediction.tokens[self.slot], self.prediction.logits[self.slot]
        return dict(zip(*(each.tolist() for each in row), strict=True))
