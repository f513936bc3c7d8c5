import itertools
import random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate_runtime import FinishReason
from foveate_runtime.decoding.guided import GuidedSearch
from foveate_runtime.decoding.search import Search

END = 0
VOCABULARY = range(3)


def log_probabilities(seed, tokens):
    """A made-up language model, in which every prefix has its own distribution."""
    generator = random.Random(repr((seed, tokens)))
    return [-generator.expovariate(1) for _ in VOCABULARY]


def steps(search, seed):
    while search.beams:
        rows = [log_probabilities(seed, beam.tokens) for beam in search.beams]
        yield search.advance([sorted(enumerate(row), key=lambda p: -p[1]) for row in rows], rows)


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


@given(st.integers(), st.lists(st.sampled_from([1, 2]), max_size=3), st.integers(1, 3))
def test_a_guided_search_keeps_its_prefix_and_ends_only_with_its_phrase(seed, prefix, size):
    phrase = (2, 2, 1, 2)

    def missing(tokens, before):
        return () if tuple(tokens[-4:]) == phrase else before

    guide = SimpleNamespace(prefix=tuple(prefix), phrases=(phrase,), missing=missing)
    search = GuidedSearch(end_token=END, max_tokens=30, size=size, scored=True, guide=guide)
    list(steps(search, seed))
    best = search.best()[0]
    assert best.tokens[: len(prefix)] == tuple(prefix)
    assert bytes(phrase) in bytes(best.tokens) or best.finish_reason is FinishReason.LENGTH
    path = best.tokens + (END,) * (best.finish_reason is FinishReason.END)
    total = sum(log_probabilities(seed, path[:i])[token] for i, token in enumerate(path))
    assert best.score == pytest.approx(total / len(path))


@pytest.mark.parametrize(
    ("source", "reason", "length"),
    [([7, 8, 9], FinishReason.REPETITION, 20), ([7, 8] * 12, FinishReason.LENGTH, 40)],
)
def test_a_loop_is_stopped_unless_the_source_repeats_as_much(source, reason, length):
    search, tokens = Search(end_token=END, max_tokens=40, source=source), itertools.cycle([4, 5, 6])
    search.advance([[(3, 0.0)]])
    while search.advance([[(next(tokens), 0.0)]]):
        pass
    assert (search.best()[0].finish_reason, len(search.best()[0].tokens)) == (reason, length)
