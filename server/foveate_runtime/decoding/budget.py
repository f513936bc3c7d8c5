"""How a worker's cache memory is shared out, so that no mix of lengths can exceed it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from foveate_runtime.manifest import DecoderSpec

# Each slot keeps memory for this many source and target positions: enough for most sentences.
WARM_POSITIONS = 64
FLOAT_BYTES = 4


class Share(NamedTuple):
    slots: int
    overflow_bytes: int  # for positions past the warm ones

    def covers(self, other: "Share") -> bool:
        return self.slots >= other.slots and self.overflow_bytes >= other.overflow_bytes

    def less(self, other: "Share") -> "Share":
        return Share(self.slots - other.slots, self.overflow_bytes - other.overflow_bytes)

    def plus(self, other: "Share") -> "Share":
        return Share(self.slots + other.slots, self.overflow_bytes + other.overflow_bytes)


@dataclass(frozen=True)
class Budget:
    total: Share
    source_position_bytes: int
    target_position_bytes: int

    @classmethod
    def of(cls, spec: DecoderSpec, cache_bytes: int, max_slots: int) -> Self:
        """Up to half of the memory goes to slots, and the rest to rows that outgrow them."""
        source, target, replaced = (
            sum(s.count * s.heads * s.width * FLOAT_BYTES for s in spec.states if s.kind == kind)
            for kind in ("fixed", "growing", "replaced")
        )
        slot_bytes = WARM_POSITIONS * (source + target) + replaced
        slots = min(max_slots, cache_bytes // 2 // slot_bytes)
        if slots == 0:
            raise ValueError(f"this model needs a cache of {2 * slot_bytes / 2**20:.1f} MB or more")
        return cls(Share(slots, cache_bytes - slots * slot_bytes), source, target)

    def cost(self, rows: int, source_length: int, max_tokens: int) -> Share:
        """The most that a sentence can come to use."""
        overflow = (
            max(0, source_length - WARM_POSITIONS) * self.source_position_bytes
            + max(0, max_tokens - WARM_POSITIONS) * self.target_position_bytes
        )
        return Share(rows, rows * overflow)
