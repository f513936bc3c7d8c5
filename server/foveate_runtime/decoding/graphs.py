"""A bundle's encoder and step graphs on one device. docs/bundles.md describes them."""

import math
from collections.abc import Sequence

from foveate_runtime.decoding.budget import Budget
from foveate_runtime.decoding.buffers import Buffer, DeviceBuffer, HostBuffer, Layout
from foveate_runtime.devices import CPU, Device
from foveate_runtime.errors import NOT_FINITE, RunFailed
from foveate_runtime.manifest import DecoderSpec, State
from foveate_runtime.onnx_runtime import OrtValue
from foveate_runtime.sessions import Sessions, input_types, padded_tokens


class Graphs:
    """The weights, loaded once and shared by the device's workers."""

    def __init__(self, sessions: Sessions, spec: DecoderSpec, device: Device = CPU) -> None:
        self.spec, self.device = spec, device
        self.step, self._encoder = sessions["step"], sessions["encoder"]
        self._copy = sessions.get("copy")  # the graphs that are made for a GPU have one
        self.step_inputs = input_types(self.step)
        self.step_outputs = {output.name: output.shape for output in self.step.get_outputs()}
        # An RNN without attention has no such output, nor has a step graph of release 0.1.
        self.attention_heads: int = self.step_outputs.get("attention_scores", [0, 0])[1]

    def encode(self, sources: Sequence[Sequence[int]]) -> dict[str, OrtValue]:
        """The first states by name, on the device, as `Cache.add` takes them."""
        binding, inputs = self._encoder.io_binding(), padded_tokens(sources)
        names = [output.name for output in self._encoder.get_outputs()]
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        for name in names:
            binding.bind_output(name, *(CPU if name == "total" else self.device))
        self._encoder.run_with_iobinding(binding)
        states = dict(zip(names, binding.get_outputs(), strict=True))
        if (total := states.pop("total", None)) and not math.isfinite(total.numpy()):
            raise RunFailed(NOT_FINITE)
        return states

    def allocate(self, state: State, layout: Layout) -> Buffer:
        dtype = self.step_inputs[state.inputs[0]]
        if self._copy:
            return DeviceBuffer(layout, dtype, self.device, self._copy)
        return HostBuffer(layout, dtype)

    def budget(self, cache_bytes: int, max_slots: int) -> Budget:
        sizes = {each: self.step_inputs[each.inputs[0]].itemsize for each in self.spec.states}
        plan = Budget.whole_slots if self._copy else Budget.paged
        return plan(self.spec, sizes, cache_bytes, max_slots)
