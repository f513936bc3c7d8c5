"""Where one state of every slot is kept, and how a slot's contents get there."""

import math
import mmap
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveate_runtime.decoding.budget import WARM_POSITIONS
from foveate_runtime.devices import CPU, Device
from foveate_runtime.onnx_runtime import InferenceSession, OrtValue

Indices = NDArray[np.int64]
Tensor = tuple[str, int, type, Sequence[int], int]  # as IOBinding takes one


class Layout(NamedTuple):
    tensors: int
    slots: int
    heads: int
    capacity: int
    width: int


class Buffer(ABC):
    address: int

    def __init__(self, layout: Layout, dtype: np.dtype[Any], device: Device) -> None:
        self.layout, self._dtype, self._device = layout, dtype, device

    def tensors(self, rows: int) -> list[Tensor]:
        """The first slots."""
        shape = (rows, *self.layout[2:])
        size = math.prod(self.layout[1:]) * self._dtype.itemsize
        starts = range(self.address, self.address + self.layout.tensors * size, size)
        return [(*self._device, self._dtype.type, shape, start) for start in starts]

    def flush(self) -> None:  # noqa: B027
        """Finish what was asked of it, before a step."""

    @abstractmethod
    def write(self, slots: Sequence[int], lengths: Sequence[int], packed: OrtValue) -> None:
        """packed: [positions, tensors, heads, width], the slots' contents end to end"""

    @abstractmethod
    def copy(self, source: int, target: int, length: int, agreed: int = 0) -> None:
        """The first `agreed` positions are alike already."""

    @abstractmethod
    def release(self, slot: int, length: int, spoiled: bool) -> None:
        """A `spoiled` slot may hold a NaN."""


class HostBuffer(Buffer):
    """Address space for the longest rows, memory only where written."""

    def __init__(self, layout: Layout, dtype: np.dtype[Any]) -> None:
        super().__init__(layout, dtype, CPU)
        self._memory = mmap.mmap(-1, math.prod(layout) * dtype.itemsize, flags=mmap.MAP_PRIVATE)
        if sys.platform == "linux":
            # One write to a huge page would make the unused positions around it resident too.
            self._memory.madvise(mmap.MADV_NOHUGEPAGE)
        self.array = np.frombuffer(self._memory, dtype).reshape(layout)
        self.address = self.array.ctypes.data

    def write(self, slots: Sequence[int], lengths: Sequence[int], packed: OrtValue) -> None:
        contents = packed.numpy().transpose(1, 2, 0, 3)
        for slot, length, end in zip(slots, lengths, accumulate(lengths), strict=True):
            self.array[:, slot, :, :length] = contents[:, :, end - length : end]

    def copy(self, source: int, target: int, length: int, agreed: int = 0) -> None:
        self.array[:, target, :, agreed:length] = self.array[:, source, :, agreed:length]

    def release(self, slot: int, length: int, spoiled: bool) -> None:
        """Hand a long row's pages back to the system. A short row's stay, for the next one.

        On the CPU, attention reads nothing past a row's length, so a NaN there is harmless.
        """
        if length <= WARM_POSITIONS:
            return
        tensor_bytes, slot_bytes = self.array.strides[:2]
        for index in range(self.layout.tensors):
            start = index * tensor_bytes + slot * slot_bytes
            # Whole pages only: one at either edge may hold a neighbour's data.
            first = math.ceil(start / mmap.PAGESIZE) * mmap.PAGESIZE
            size = (start + slot_bytes - first) // mmap.PAGESIZE * mmap.PAGESIZE
            if size > 0:
                self._memory.madvise(mmap.MADV_DONTNEED, first, size)


class DeviceBuffer(Buffer):
    """Only the bundle's `copy` graph touches it. A step's copies wait, and go in one run."""

    def __init__(
        self, layout: Layout, dtype: np.dtype[Any], device: Device, copy: InferenceSession
    ) -> None:
        self._blank = layout.slots  # one more, which stays zero
        super().__init__(layout := layout._replace(slots=layout.slots + 1), dtype, device)
        vectors = np.zeros((math.prod(layout[:-1]), layout.width), dtype)
        self.value = OrtValue.ortvalue_from_numpy(vectors, *device)
        self.address = self.value.data_ptr()
        self._session = copy
        # Each tensor's and head's first vector, in slot 0.
        firsts = np.arange(layout.tensors)[:, None] * layout.slots * layout.heads
        self._offsets = (firsts + np.arange(layout.heads)).flatten() * layout.capacity
        self._copies: dict[int, tuple[int, int]] = {}  # by target: its source and length

    def write(self, slots: Sequence[int], lengths: Sequence[int], packed: OrtValue) -> None:
        self.flush()
        each = len(self._offsets)
        places = np.arange(sum(lengths)) * each
        self._run(packed.data_ptr(), len(places) * each, places, np.arange(each), slots, lengths)

    def copy(self, source: int, target: int, length: int, agreed: int = 0) -> None:
        if self._copies.get(target, (0, 0))[0] == self._blank:  # it may be the longer of the two
            self.flush()
        # The graph reads everything before it writes, so a copy of a copy reads the original.
        self._copies[target] = self._copies.get(source, (source,))[0], length

    def release(self, slot: int, length: int, spoiled: bool) -> None:
        """CUDA's attention may read past a row's length, and a mask does not cancel a NaN."""
        if spoiled:
            self._copies[slot] = self._blank, length

    def flush(self) -> None:
        if wanted := [(to, *copy) for to, copy in self._copies.items() if copy[1]]:
            targets, sources, lengths = zip(*wanted, strict=True)
            places, vectors = self._places(sources, lengths), self.value.shape()[0]
            self._run(self.address, vectors, places, self._offsets, targets, lengths)
        self._copies.clear()

    def _places(self, slots: Sequence[int], lengths: Sequence[int]) -> Indices:
        """The vector of each position, in the first tensor and head."""
        starts = np.array(slots) * self.layout.heads * self.layout.capacity
        shifts: Indices = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
        return shifts + np.arange(len(shifts))

    def _run(
        self,
        address: int,
        vectors: int,
        places: Indices,
        offsets: Indices,
        slots: Sequence[int],
        lengths: Sequence[int],
    ) -> None:
        """Fill the slots from the vectors at `address`, each a sum of a place and an offset."""
        binding, shape = self._session.io_binding(), (vectors, self.layout.width)
        indices = {
            "source_places": places,
            "source_offsets": offsets,
            "target_places": self._places(slots, lengths),
            "target_offsets": self._offsets,
        }
        for name, array in indices.items():
            binding.bind_cpu_input(name, array)
        binding.bind_input("source", *self._device, self._dtype.type, shape, address)
        binding.bind_ortvalue_input("target", self.value)
        binding.bind_ortvalue_output("target.next", self.value)  # ScatterND then works in place
        self._session.run_with_iobinding(binding)
