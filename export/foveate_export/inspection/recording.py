"""The attention weights of a forward pass."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

from torch import Tensor, nn

from foveate_export.attention.additive import AdditiveAttention
from foveate_export.attention.multi_head import CrossAttention, SelfAttention

Place = Literal["cross", "encoder", "decoder", "layers"]  # a generator has only "layers"


@contextmanager
def recording(network: nn.Module, place: Place) -> Iterator[list[Tensor]]:
    """Yield a list, which a forward pass fills with each layer's [batch, heads, queries, keys]."""
    layers: list[Tensor] = []

    def record(module: Any, inputs: tuple[Any, ...]) -> None:
        layers.append(module.weights(*inputs).detach())

    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if (
                isinstance(module, CrossAttention | AdditiveAttention)
                if place == "cross"
                else isinstance(module, SelfAttention) and name.startswith(place)
            ):
                hooks.enter_context(module.register_forward_pre_hook(record))
        yield layers
