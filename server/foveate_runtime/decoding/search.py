"""Beam search over one sentence. Greedy search is a beam of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import compress, count
from operator import itemgetter, ne
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.decoding.loops import is_looping

Candidates = Sequence[tuple[int, float]]  # a row's likeliest tokens, with log-probabilities
Weights = NDArray[np.float32]  # over the source
Attention = tuple[Weights, ...]  # for each token

LOOP_CHECK_STEPS = 4


class FinishReason(StrEnum):
    END = "end"  # the model ended the text
    LENGTH = "length"  # the token limit did: the text is incomplete
    REPETITION = "repetition"  # the model was stopped in a loop: the text is incomplete


class Beam(NamedTuple):
    tokens: tuple[int, ...]
    log_probability: float
    attention: Attention = ()
    # In a guided search:
    owed: tuple[int, ...] = ()  # the tokens that must come next
    missing: tuple[tuple[int, ...], ...] = ()  # phrases that must come somewhere


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...]  # without the end token
    score: float
    finish_reason: FinishReason
    attention: Attention = ()


def common_start(rivals: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    first, last = min(rivals), max(rivals)  # what these two share, all do
    return first[: next(compress(count(), map(ne, first, last, strict=False)), len(first))]


class Logits(Protocol):
    """One row's, of its candidates and of the tokens that the search `asks` for, at least."""

    def __getitem__(self, token: int) -> float: ...

    def likeliest(self, count: int, /) -> list[int]: ...


class Spelling(Protocol):
    silent: frozenset[int]  # all other tokens are always allowed

    def allows(self, before: Sequence[int], token: int) -> bool: ...


@dataclass(slots=True, kw_only=True)
class Search:
    """Ranks by log-probability / length ** length_penalty, and stops as transformers does."""

    end_token: int
    max_tokens: int
    size: int = 1
    n_best: int = 1
    length_penalty: float = 1.0
    scored: bool = False
    attends: bool = False  # hypotheses keep their cross-attention
    source: Sequence[int] = ()  # if given, a loop that it does not explain is stopped
    spelling: Spelling | None = None
    beams: list[Beam] = field(default_factory=lambda: [Beam((), 0.0)])
    finished: list[Hypothesis] = field(default_factory=list)

    @property
    def candidates_needed(self) -> int:
        """Per beam: enough to fill the next beam if one of them is the end token."""
        return self.size + 1 if self.scored else 1

    def asks(self) -> Sequence[Sequence[int]]:
        """For each beam, the tokens that it may take next, however unlikely they are."""
        return ()

    def take_routinely(self, likeliest: int) -> bool:
        """Most steps are greedy and uneventful. If this one is not, it must `advance` instead."""
        tokens = self.beams[0].tokens
        if (
            self.scored
            or self.size > 1
            or self.attends
            or likeliest == self.end_token
            or (self.spelling and likeliest in self.spelling.silent)
            or self._must_check(len(tokens) + 1)
        ):
            return False
        self.beams = [Beam((*tokens, likeliest), 0.0)]
        return True

    def advance(
        self,
        candidates: Sequence[Candidates],
        logits: Sequence[Logits] = (),
        attention: Sequence[Weights] = (),
    ) -> list[int]:
        """Extend the beams by a token. Returns each new beam's parent: none, once it is over."""
        if self.spelling:
            candidates = list(map(self._writable, self.beams, candidates, logits, strict=True))
        going, ended = self._select(candidates, logits)
        length = len(self.beams[0].tokens) + 1
        for beam in ended:
            parent = next(each for each in self.beams if each.tokens == beam.tokens[:-1])
            self._finish(
                parent._replace(log_probability=beam.log_probability), length, FinishReason.END
            )
        if attention:
            going = [
                (
                    parent,
                    beam._replace(attention=(*self.beams[parent].attention, attention[parent])),
                )
                for parent, beam in going
            ]
        self.beams = [beam for _, beam in going]
        if reason := self._cut_short(length):
            for beam in self.beams:
                self._finish(beam, length, reason)
        elif self.beams and (
            len(self.finished) < self.size
            or self._score(self.beams[0], length) > self.finished[-1].score
        ):
            return [parent for parent, _ in going]
        self.beams = []
        return []

    def settled(self) -> tuple[int, ...]:
        """The tokens that the best hypothesis starts with, whatever happens next."""
        rivals = [each.tokens for each in self.beams] + [each.tokens for each in self.finished[:1]]
        return common_start(rivals)

    def best(self) -> list[Hypothesis]:
        return self.finished[: self.n_best]

    def _must_check(self, length: int) -> bool:
        may_loop = 0 < len(self.source) < length and length % LOOP_CHECK_STEPS == 0
        return may_loop or length == self.max_tokens

    def _select(
        self, candidates: Sequence[Candidates], logits: Sequence[Logits]
    ) -> tuple[list[tuple[int, Beam]], list[Beam]]:
        """The beams that go on, best first and each with its parent, and those that have ended."""
        ranked = [
            (self.beams[parent].log_probability + log_probability, parent, token)
            for parent, row in enumerate(candidates)
            for token, log_probability in row
        ]
        ranked.sort(key=itemgetter(0), reverse=True)
        going, ended = [], []
        for rank, (total, parent, token) in enumerate(ranked):
            beam = Beam((*self.beams[parent].tokens, token), total)
            if token != self.end_token:
                going.append((parent, beam))
                if len(going) == self.size:
                    break
            elif rank < self.size:
                ended.append(beam)
        return going, ended

    def _writable(self, beam: Beam, candidates: Candidates, logits: Logits) -> Candidates:
        """A token that would vanish from the text gives way to the next likeliest."""
        assert self.spelling
        candidates = candidates[: self.candidates_needed]  # batch-mates may have asked for more
        silent = self.spelling.silent
        if silent.isdisjoint([token for token, _ in candidates]):
            return candidates
        first, log_probability = candidates[0]
        ranked = logits.likeliest(len(candidates) + len(silent))
        allowed = [token for token in ranked if self.spelling.allows(beam.tokens, token)]
        return [
            (token, log_probability + logits[token] - logits[first])
            for token in allowed[: len(candidates)]
        ]

    def _cut_short(self, length: int) -> FinishReason | None:
        if length == self.max_tokens:
            return FinishReason.LENGTH
        if (
            self._must_check(length)
            and self.beams
            and is_looping(self.beams[0].tokens, self.source)
        ):
            return FinishReason.REPETITION
        return None

    def _score(self, beam: Beam, length: int) -> float:
        return float(beam.log_probability / length**self.length_penalty)

    def _finish(self, beam: Beam, length: int, reason: FinishReason) -> None:
        self.finished.append(
            Hypothesis(beam.tokens, self._score(beam, length), reason, beam.attention)
        )
        # A loop is very probable by its own model, and yet the worst of answers.
        self.finished.sort(key=lambda h: (h.finish_reason is FinishReason.REPETITION, -h.score))
        del self.finished[self.size :]
