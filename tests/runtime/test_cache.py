import sys

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate_runtime.decoding.budget import Budget
from foveate_runtime.decoding.cache import Cache
from foveate_runtime.manifest import DecoderSpec, State


def spec(count, heads, width, length):
    return DecoderSpec(
        vocabulary_size=9,
        start_token=0,
        end_token=1,
        max_source_tokens=length,
        max_target_tokens=length,
        states=[
            State(name=kind, kind=kind, count=count, heads=heads, width=width)
            for kind in ("fixed", "growing")
        ],
    )


T5_SMALL = spec(12, 8, 64, 512)


@given(st.lists(st.tuples(st.sampled_from(["add", "fork", "remove"]), st.integers(1, 150))))
def test_rows_keep_their_contents_whatever_their_neighbours_do(actions):
    cache = Cache(spec(2, 3, 8, 150), slots=5)  # slots straddle pages
    contents = {}
    for mark, (action, number) in enumerate(actions, 1):
        chosen = list(contents)[number % len(contents)] if contents else None
        if action == "add" and len(contents) < 5:
            row = cache.add(number, {"fixed": np.full((number, 2, 3, 8), mark, np.float32)})
            row.position = 151 - number
            cache.buffers[1].array[:, row.slot, :, : row.position] = mark
            contents[row] = mark
        elif action == "fork" and 0 < len(contents) < 5:
            contents[cache.fork(chosen)] = contents[chosen]
        elif action == "remove" and chosen:
            cache.remove(chosen)
            del contents[chosen]

        assert [row.slot for row in cache.compact()] == list(range(len(contents)))
        for row, expected in contents.items():
            for buffer in cache.buffers:
                assert np.all(buffer.array[:, row.slot, :, : row.length(buffer.state)] == expected)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take pages back lazily")
def test_memory_follows_the_live_rows():
    def grown_mb():
        return (psutil.Process().memory_info().rss - before) / 2**20

    states = np.ones((512, 12, 8, 64), np.float32)  # 12 MB
    before = psutil.Process().memory_info().rss
    cache = Cache(T5_SMALL, slots=64)  # 1.5 GB of addresses
    rows = [cache.add(512, {"fixed": states}) for _ in range(10)]
    assert 110 < grown_mb() < 130
    for row in rows:
        cache.remove(row)
    assert grown_mb() < 10


@given(st.integers(8, 2048), st.integers(1, 512), st.integers(1, 512))
def test_what_a_budget_admits_fits_in_its_memory(cache_mb, source_length, max_tokens):
    budget = Budget.of(T5_SMALL, cache_mb * 2**20, max_slots=128)
    rows = 0
    while budget.total.covers(budget.cost(rows + 1, source_length, max_tokens)):
        rows += 1
    positions = rows * (max(source_length, 64) + max(max_tokens, 64))
    positions += (budget.total.slots - rows) * 128
    assert positions * 12 * 8 * 64 * 4 <= cache_mb * 2**20
