"""Beam search over one sentence. Greedy search is a beam of one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import takewhile
from operator import attrgetter, itemgetter
from typing import NamedTuple

Candidates = Iterable[tuple[int, float]]  # a row's likeliest tokens, with log-probabilities


class FinishReason(StrEnum):
    END = "end"  # the model ended the text
    LENGTH = "length"  # the token limit did: the text is incomplete


class Beam(NamedTuple):
    tokens: tuple[int, ...]
    log_probability: float


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...]  # without the end token
    score: float
    finish_reason: FinishReason


@dataclass(slots=True, kw_only=True)
class Search:
    """Ranks by log-probability / length ** length_penalty, and stops as transformers does."""

    end_token: int
    max_tokens: int
    size: int = 1
    n_best: int = 1
    length_penalty: float = 1.0
    scored: bool = False
    beams: list[Beam] = field(default_factory=lambda: [Beam((), 0.0)])
    finished: list[Hypothesis] = field(default_factory=list)

    @property
    def candidates_needed(self) -> int:
        """Per beam: enough to fill the next beam if one of them is the end token."""
        return self.size + 1

    def advance(self, candidates: Iterable[Candidates]) -> list[int]:
        """Extend the beams by a token. Returns each new beam's parent: none, once it is over."""
        beams = self.beams
        ranked = [
            (beams[parent].log_probability + log_probability, parent, token)
            for parent, row in enumerate(candidates)
            for token, log_probability in row
        ]
        ranked.sort(key=itemgetter(0), reverse=True)
        length = len(beams[0].tokens) + 1
        divisor = length**self.length_penalty

        self.beams, parents = [], []
        for rank, (total, parent, token) in enumerate(ranked):
            tokens = beams[parent].tokens
            if token != self.end_token:
                self.beams.append(Beam((*tokens, token), total))
                parents.append(parent)
                if len(parents) == self.size:
                    break
            elif rank < self.size:
                self._finish(Hypothesis(tokens, total / divisor, FinishReason.END))

        if length == self.max_tokens:
            for tokens, total in self.beams:
                self._finish(Hypothesis(tokens, total / divisor, FinishReason.LENGTH))
        elif self.beams and (
            len(self.finished) < self.size
            or self.beams[0].log_probability / divisor > self.finished[-1].score
        ):
            return parents
        self.beams = []
        return []

    def settled(self) -> tuple[int, ...]:
        """The tokens that the best hypothesis starts with, whatever happens next."""
        rivals = [each.tokens for each in self.beams] + [each.tokens for each in self.finished[:1]]
        agreed = takewhile(lambda column: len(set(column)) == 1, zip(*rivals, strict=False))
        return tuple(column[0] for column in agreed)

    def best(self) -> list[Hypothesis]:
        return self.finished[: self.n_best]

    def _finish(self, hypothesis: Hypothesis) -> None:
        ranked = sorted([*self.finished, hypothesis], key=attrgetter("score"), reverse=True)
        self.finished = ranked[: self.size]
