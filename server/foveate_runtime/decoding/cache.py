"""Which row holds which slot, in buffers that the step graph reads and writes in place."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from foveate_runtime.decoding.buffers import Buffer, Layout, Tensor
from foveate_runtime.manifest import DecoderSpec, State
from foveate_runtime.onnx_runtime import OrtValue


@dataclass(eq=False, slots=True)
class Row:
    """One beam of one sentence."""

    slot: int
    source_length: int
    token: int  # fed at the next step
    position: int = 0  # tokens cached so far

    def length(self, state: State) -> int:
        return state.length(self.source_length, self.position)


class Cache:
    def __init__(
        self, spec: DecoderSpec, slots: int, allocate: Callable[[State, Layout], Buffer]
    ) -> None:
        def buffer(state: State) -> Buffer:
            layout = Layout(state.count, slots, state.heads, spec.capacity(state), state.width)
            return allocate(state, layout)

        self.buffers = {state: buffer(state) for state in spec.states}
        # Attention appends in place when its input and output are the same memory.
        # A replaced state may be read after its successor is written, so that goes elsewhere.
        self._successors = {each: buffer(each) for each in spec.states if each.kind == "replaced"}
        self._start_token = spec.start_token
        self._rows: list[Row | None] = [None] * slots

    def add(self, source_lengths: Sequence[int], encoded: Mapping[str, OrtValue]) -> list[Row]:
        """Start rows from the encoder's states."""
        free = (slot for slot, row in enumerate(self._rows) if row is None)
        rows = [Row(next(free), length, self._start_token) for length in source_lengths]
        for state, buffer in self.buffers.items():
            if state.name in encoded:
                lengths = [row.length(state) for row in rows]
                buffer.write([row.slot for row in rows], lengths, encoded[state.name])
        return list(map(self._place, rows))

    def fork(self, row: Row) -> Row:
        """A copy of `row` in the lowest free slot."""
        slot = self._rows.index(None)
        for state, buffer in self.buffers.items():
            buffer.copy(row.slot, slot, row.length(state))
        return self._place(Row(slot, row.source_length, row.token, row.position))

    def overwrite(self, sibling: Row, row: Row, agreed: int = 0) -> Row:
        """Make another beam of the same sentence a copy of `row`.

        Their fixed states agree, and so do their first `agreed` growing positions.
        """
        for state, buffer in self.buffers.items():
            if state.kind != "fixed":
                buffer.copy(
                    row.slot, sibling.slot, row.length(state), agreed * (state.kind == "growing")
                )
        return sibling

    def remove(self, row: Row, spoiled: bool = False) -> None:
        self._rows[row.slot] = None
        for state, buffer in self.buffers.items():
            buffer.release(row.slot, row.length(state), spoiled)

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

    def tensors(self, rows: int, bound_rows: int = 0) -> Iterator[tuple[str, Tensor, Tensor]]:
        """By input name, what the next step reads and writes, unless the last step's will do."""
        for state, buffer in self.buffers.items():
            buffer.flush()
            if rows == bound_rows and state not in self._successors:
                continue
            read = buffer.tensors(rows)
            written = self._successors[state].tensors(rows) if state in self._successors else read
            yield from zip(state.inputs, read, written, strict=True)

    def turn_over(self) -> None:
        """After a step, the successors are the states."""
        for state, successor in self._successors.items():
            self.buffers[state], self._successors[state] = successor, self.buffers[state]

    def _place(self, row: Row) -> Row:
        self._rows[row.slot] = row
        return row
