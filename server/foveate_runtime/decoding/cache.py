"""The decoder's states for every row of a batch, in buffers that the graphs write in place."""

import math
import mmap
import sys
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.decoding.budget import FLOAT_BYTES, WARM_POSITIONS
from foveate_runtime.manifest import DecoderSpec, State

Floats = NDArray[np.float32]


@dataclass(eq=False, slots=True)
class Row:
    """One beam of one sentence."""

    slot: int
    source_length: int
    token: int  # fed at the next step
    position: int = 0  # tokens cached so far

    def length(self, state: State) -> int:
        return state.length(self.source_length, self.position)


class Buffer:
    """One state of every slot. Address space for the longest rows, memory only where written."""

    def __init__(self, state: State, slots: int, capacity: int) -> None:
        self.state = state
        shape = (state.count, slots, state.heads, capacity, state.width)
        self._memory = mmap.mmap(-1, math.prod(shape) * FLOAT_BYTES, flags=mmap.MAP_PRIVATE)
        if sys.platform == "linux":
            # One write to a huge page would make the unused positions around it resident too.
            self._memory.madvise(mmap.MADV_NOHUGEPAGE)
        self.array: Floats = np.frombuffer(self._memory, np.float32).reshape(shape)

    def copy(self, row: Row, slot: int) -> None:
        length = row.length(self.state)
        # Tensor by tensor: NumPy would stage a copy between interleaved views in a temporary.
        for tensor in self.array:
            tensor[slot, :, :length] = tensor[row.slot, :, :length]

    def release(self, row: Row) -> None:
        """Hand a long row's pages back to the system. A short row's stay, for the next one."""
        if row.length(self.state) <= WARM_POSITIONS:
            return
        tensor_bytes, slot_bytes = self.array.strides[:2]
        for index in range(self.state.count):
            start = index * tensor_bytes + row.slot * slot_bytes
            # Whole pages only: one at either edge may hold a neighbour's data.
            first = math.ceil(start / mmap.PAGESIZE) * mmap.PAGESIZE
            size = (start + slot_bytes - first) // mmap.PAGESIZE * mmap.PAGESIZE
            if size > 0:
                self._memory.madvise(mmap.MADV_DONTNEED, first, size)


class Cache:
    def __init__(self, spec: DecoderSpec, slots: int) -> None:
        self.slots = slots
        self.buffers = [Buffer(state, slots, spec.capacity(state)) for state in spec.states]
        self._start_token = spec.start_token
        self._rows: list[Row | None] = [None] * slots

    def add(self, source_length: int, encoded: Mapping[str, Floats]) -> Row:
        """Start a row from the encoder's states, each [positions, count, heads, width]."""
        row = self._place(Row(self._free_slot(), source_length, self._start_token))
        for buffer in self.buffers:
            if (state := encoded.get(buffer.state.name)) is not None:
                buffer.array[:, row.slot, :, : len(state)] = state.transpose(1, 2, 0, 3)
        return row

    def fork(self, row: Row) -> Row:
        """A copy of `row` in the lowest free slot."""
        slot = self._free_slot()
        for buffer in self.buffers:
            buffer.copy(row, slot)
        return self._place(Row(slot, row.source_length, row.token, row.position))

    def overwrite(self, sibling: Row, row: Row) -> Row:
        """Make another beam of the same sentence a copy of `row`. Their fixed states agree."""
        for buffer in self.buffers:
            if buffer.state.kind != "fixed":
                buffer.copy(row, sibling.slot)
        return sibling

    def remove(self, row: Row) -> None:
        self._rows[row.slot] = None
        for buffer in self.buffers:
            buffer.release(row)

    def compact(self) -> list[Row]:
        """Move the last rows into the gaps, and return all rows in slot order."""
        rows = [row for row in self._rows if row]
        strays = [row for row in rows if row.slot >= len(rows)]
        for row in strays:
            slot = self.fork(row).slot
            self.remove(row)
            row.slot = slot
            self._place(row)
        return [row for row in self._rows if row] if strays else rows

    def _free_slot(self) -> int:
        return self._rows.index(None)

    def _place(self, row: Row) -> Row:
        self._rows[row.slot] = row
        return row
