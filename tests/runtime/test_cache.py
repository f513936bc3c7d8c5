import sys

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate_runtime import Bundle
from foveate_runtime.decoding.budget import Budget
from foveate_runtime.decoding.buffers import DeviceBuffer, HostBuffer
from foveate_runtime.decoding.cache import Cache
from foveate_runtime.devices import CPU
from foveate_runtime.manifest import DecoderSpec, State
from foveate_runtime.onnx_runtime import OrtValue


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


FLOATS = dict.fromkeys(T5_SMALL.states, 4)
HALVES = np.dtype(np.float16)


@pytest.fixture(scope="module", params=["host", "device"])
def allocate(request, tiny_bundle):
    copy = Bundle(tiny_bundle).sessions("fp16")["copy"]
    if request.param == "host":
        return lambda _, layout: HostBuffer(layout, HALVES)
    return lambda _, layout: DeviceBuffer(layout, HALVES, CPU, copy)


def contents(buffer):
    """As a step would see them."""
    buffer.flush()
    held = buffer.array if isinstance(buffer, HostBuffer) else buffer.value.numpy()
    return held.reshape(buffer.layout)


ACTIONS = st.sampled_from(["add", "add", "fork", "overwrite", "remove", "spoil", "step"])


@given(st.lists(st.tuples(ACTIONS, st.integers(1, 150)), min_size=20))
def test_rows_keep_their_contents_whatever_their_neighbours_do(allocate, actions):
    cache = Cache(spec(2, 3, 8, 150), 5, allocate)  # slots straddle pages
    random, held = np.random.default_rng(0), {}
    for action, number in [*actions, ("step", 1)]:
        chosen = list(held)[number % len(held)] if held else None
        if action == "add" and len(held) < 5:
            states = {
                n: random.random((number, 2, 3, 8)).astype(HALVES) for n in ("fixed", "growing")
            }
            [row] = cache.add([number], {"fixed": OrtValue.ortvalue_from_numpy(states["fixed"])})
            _, growing = cache.buffers.values()
            growing.write([row.slot], [number], OrtValue.ortvalue_from_numpy(states["growing"]))
            row.position, held[row] = number, states
        elif action == "fork" and 0 < len(held) < 5:
            held[cache.fork(chosen)] = held[chosen]
        elif action == "overwrite" and chosen:
            for row in (
                row for row in held if row.position == chosen.position and row is not chosen
            ):
                held[cache.overwrite(row, chosen)] = held[row] | {
                    "growing": held[chosen]["growing"]
                }
        elif action in ("remove", "spoil") and chosen:
            cache.remove(chosen, spoiled=action == "spoil")
            del held[chosen]
        elif action == "step":
            assert [row.slot for row in cache.compact()] == list(range(len(held)))
            for state, buffer in cache.buffers.items():
                for row, expected in held.items():
                    actual = contents(buffer)[:, row.slot, :, : row.position].transpose(2, 0, 1, 3)
                    assert np.array_equal(actual, expected[state.name])


@pytest.mark.parametrize("allocate", ["device"], indirect=True)
def test_a_device_keeps_no_nan_of_a_spoiled_row_behind_a_shorter_one(allocate):
    cache, states = Cache(spec(2, 3, 8, 150), 2, allocate), np.ones((12, 2, 3, 8), HALVES)
    states[:9] = np.nan
    long, short = cache.add([9, 3], {"fixed": OrtValue.ortvalue_from_numpy(states)})
    cache.remove(long, spoiled=True)
    assert cache.compact() == [short]
    assert not any(np.isnan(contents(buffer)).any() for buffer in cache.buffers.values())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take pages back lazily")
def test_memory_follows_the_live_rows():
    def grown_mb():
        return (psutil.Process().memory_info().rss - before) / 2**20

    states = np.ones((512, 12, 8, 64), np.float32)  # 12 MB
    before = psutil.Process().memory_info().rss
    cache = Cache(
        T5_SMALL, 64, lambda _, layout: HostBuffer(layout, states.dtype)
    )  # 1.5 GB of addresses
    rows = [cache.add([512], {"fixed": OrtValue.ortvalue_from_numpy(states)})[0] for _ in range(10)]
    assert 110 < grown_mb() < 130
    for row in rows:
        cache.remove(row)
    assert grown_mb() < 10


@given(st.integers(32, 2**16))
def test_whole_slots_follow_the_memory_and_stay_within_32_bit_indices(cache_mb):
    slots = Budget.whole_slots(
        T5_SMALL, dict.fromkeys(FLOATS, 2), cache_mb * 2**20, 10_000
    ).total.slots
    numbers = (slots + 1) * 512 * 12 * 8 * 64  # in each of two buffers
    assert numbers < 2**31
    assert 0 <= cache_mb - 2 * 2 * numbers / 2**20 < 12 or slots == 681


@given(st.integers(8, 2048), st.integers(1, 512), st.integers(1, 512))
def test_what_a_budget_admits_fits_in_its_memory(cache_mb, source_length, max_tokens):
    budget = Budget.paged(T5_SMALL, FLOATS, cache_mb * 2**20, max_slots=128)
    rows = 0
    while budget.total.covers(budget.cost(rows + 1, source_length, max_tokens)):
        rows += 1
    positions = rows * (max(source_length, 64) + max(max_tokens, 64))
    positions += (budget.total.slots - rows) * 128
    assert positions * 12 * 8 * 64 * 4 <= cache_mb * 2**20
