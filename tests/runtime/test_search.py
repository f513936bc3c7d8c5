import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate_runtime import FinishReason
from foveate_runtime.decoding.search import Search

END = 0
VOCABULARY = range(3)


def log_probabilities(seed, tokens):
    """A made-up language model, in which every prefix has its own distribution."""
    generator = random.Random(repr((seed, tokens)))
    return [-generator.expovariate(1) for _ in VOCABULARY]


def steps(search, seed):
    while search.beams:
        rows = [enumerate(log_probabilities(seed, beam.tokens)) for beam in search.beams]
        yield search.advance([sorted(row, key=lambda pair: -pair[1]) for row in rows])


@given(st.integers(), st.sampled_from([0.0, 0.6, 1.0]))
def test_a_beam_wide_enough_finds_what_brute_force_does(seed, penalty):
    def score(path):
        total = sum(log_probabilities(seed, path[:i])[token] for i, token in enumerate(path))
        return total / len(path) ** penalty

    paths = [(*body, END) for n in range(3) for body in itertools.product((1, 2), repeat=n)]
    paths += itertools.product((1, 2), repeat=3)
    search = Search(end_token=END, max_tokens=3, size=16, n_best=15, length_penalty=penalty)
    list(steps(search, seed))
    expected = sorted(map(score, paths), reverse=True)
    assert [each.score for each in search.best()] == pytest.approx(expected)
    for each in search.best():
        assert (each.finish_reason is FinishReason.LENGTH) == (len(each.tokens) == 3)


@given(st.integers(), st.sampled_from([-1.0, 0.0, 1.0, 2.0]))
def test_a_beam_of_one_is_greedy(seed, penalty):
    expected = ()
    while len(expected) < 6:
        token = max(VOCABULARY, key=log_probabilities(seed, expected).__getitem__)
        if token == END:
            break
        expected += (token,)
    search = Search(end_token=END, max_tokens=6, length_penalty=penalty)
    list(steps(search, seed))
    assert search.best()[0].tokens == expected


@given(st.integers(), st.integers(1, 4))
def test_settled_tokens_are_never_taken_back(seed, size):
    search = Search(end_token=END, max_tokens=8, size=size)
    history = [search.settled() for _ in steps(search, seed)]
    assert history[-1] == search.best()[0].tokens
    assert all(later[: len(early)] == early for early, later in itertools.pairwise(history))
