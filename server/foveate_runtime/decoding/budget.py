"""How a worker's cache memory is shared out, so that no mix of lengths can exceed it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from foveate_runtime.manifest import DecoderSpec, State

# Each slot keeps memory for this many source and target positions: enough for most sentences.
WARM_POSITIONS = 64
MOST_DEVICE_NUMBERS = 2**31 - 1  # in a buffer, since CUDA kernels count them in 32 bits

ItemBytes = Mapping[State, int]


class Share(NamedTuple):
    slots: int
    overflow_bytes: int  # for positions past the warm ones

    def covers(self, other: Share) -> bool:
        return self.slots >= other.slots and self.overflow_bytes >= other.overflow_bytes

    def less(self, other: Share) -> Share:
        return Share(self.slots - other.slots, self.overflow_bytes - other.overflow_bytes)

    def plus(self, other: Share) -> Share:
        return Share(self.slots + other.slots, self.overflow_bytes + other.overflow_bytes)


@dataclass(frozen=True)
class Budget:
    total: Share
    source_position_bytes: int = 0
    target_position_bytes: int = 0

    @classmethod
    def paged(cls, spec: DecoderSpec, sizes: ItemBytes, cache_bytes: int, max_slots: int) -> Self:
        """Up to half of the memory goes to slots, and the rest to rows that outgrow them."""
        source, target, replaced = (
            sum(each.numbers * sizes[each] for each in spec.states if each.kind == kind)
            for kind in ("fixed", "growing", "replaced")
        )
        slot_bytes = WARM_POSITIONS * (source + target) + replaced
        slots = min(max_slots, _how_many(2 * slot_bytes, cache_bytes))
        return cls(Share(slots, cache_bytes - slots * slot_bytes), source, target)

    @classmethod
    def whole_slots(
        cls, spec: DecoderSpec, sizes: ItemBytes, cache_bytes: int, max_slots: int
    ) -> Self:
        """Every slot holds the longest row, and one slot is spare."""
        numbers = {each: each.numbers * spec.capacity(each) for each in spec.states}
        slot_bytes = sum(numbers[each] * sizes[each] for each in spec.states)
        slots = min(
            _how_many(slot_bytes, cache_bytes, least=2),
            MOST_DEVICE_NUMBERS // max(numbers.values()),
        )
        return cls(Share(min(max_slots, slots - 1), 0))

    def cost(self, rows: int, source_length: int, max_tokens: int) -> Share:
        """The most that a sentence can come to use."""
        overflow = (
            max(0, source_length - WARM_POSITIONS) * self.source_position_bytes
            + max(0, max_tokens - WARM_POSITIONS) * self.target_position_bytes
        )
        return Share(rows, rows * overflow)


def _how_many(size: int, cache_bytes: int, least: int = 1) -> int:
    if cache_bytes < least * size:
        raise ValueError(f"this model needs a cache of {least * size / 2**20:.1f} MB or more")
    return cache_bytes // size
