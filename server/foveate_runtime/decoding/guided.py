"""Beam search that must begin with a prefix, or contain phrases.

Hypotheses compete only with those that owe as much (after Post and Vilar 2018), so one that has
paid for a phrase outlives cheaper ones that have not. None may end while it owes anything.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from foveate_runtime.decoding.search import Beam, Candidates, Logits, Search

Phrase = tuple[int, ...]


class Guide(Protocol):
    prefix: Phrase
    phrases: tuple[Phrase, ...]

    def missing(self, tokens: Sequence[int], before: tuple[Phrase, ...]) -> tuple[Phrase, ...]:
        """The phrases that the tokens lack, given those that all but the last of them lacked."""


@dataclass(slots=True, kw_only=True)
class GuidedSearch(Search):
    guide: Guide

    def __post_init__(self) -> None:
        self.beams = [Beam((), 0.0, owed=self.guide.prefix, missing=self.guide.phrases)]

    def asks(self) -> list[list[int]]:
        return [[phrase[0] for phrase in _next_phrases(beam)] for beam in self.beams]

    def _select(
        self, candidates: Sequence[Candidates], logits: Sequence[Logits]
    ) -> tuple[list[tuple[int, Beam]], list[Beam]]:
        options = [
            (number, beam)
            for number, parent in enumerate(self.beams)
            for beam in self._extensions(parent, candidates[number], logits[number])
        ]
        options.sort(key=_cost)
        paid_up = [beam for _, beam in options if not (beam.missing or beam.owed)]
        ended = [beam for beam in paid_up[: self.size] if beam.tokens[-1] == self.end_token]
        # The best, then the best that owes less than it, and so on; then the best of the rest.
        leaders, rest, least, seen = [], [], None, set()
        for number, beam in options:
            if beam.tokens[-1] == self.end_token or (beam.tokens, beam.owed) in seen:
                continue
            seen.add((beam.tokens, beam.owed))
            debt = 2 * len(beam.missing) - bool(beam.owed)
            if least is None or debt < least:
                leaders.append((number, beam))
                least = debt
            else:
                rest.append((number, beam))
        return sorted((leaders + rest)[: self.size], key=_cost), ended

    def _extensions(self, beam: Beam, candidates: Candidates, logits: Logits) -> Iterator[Beam]:
        likeliest, best = candidates[0]

        def extended(token: int, owed: Phrase = ()) -> Beam:
            tokens = (*beam.tokens, token)
            total = beam.log_probability + best + logits[token] - logits[likeliest]
            return Beam(tokens, total, (), owed, self.guide.missing(tokens, beam.missing))

        for phrase in _next_phrases(beam):
            yield extended(phrase[0], phrase[1:])
        # Past the end, a model would only ramble.
        if beam.owed or (beam.missing and likeliest == self.end_token):
            return
        for token, _ in candidates:
            if not (beam.missing and token == self.end_token):
                yield extended(token)


def _next_phrases(beam: Beam) -> tuple[Phrase, ...]:
    return (beam.owed,) if beam.owed else beam.missing


def _cost(option: tuple[int, Beam]) -> float:
    return -option[1].log_probability
