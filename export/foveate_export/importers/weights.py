"""Filling a model's parameters from a checkpoint that names them differently."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

# Our module or parameter -> theirs, with {} for a layer's number.
# Several of theirs are stacked into one of our fused projections. With none, ours starts at zero.
Names = Mapping[str, Sequence[str]]


def load_renamed(model: nn.Module, weights: Mapping[str, Tensor], names: Names) -> None:
    """Set every parameter, or report everything that is missing or misshapen at once."""
    faults: list[str] = []
    for name, parameter in model.named_parameters():
        if not (theirs := _their_names(name, names)):
            parameter.detach().zero_()
            continue
        if missing := [each for each in theirs if each not in weights]:
            faults += [f"{each} is missing" for each in missing]
            continue
        value = torch.cat([weights[each] for each in theirs])
        if value.shape != parameter.shape:
            faults.append(
                f"{' + '.join(theirs)} is {list(value.shape)}, not {list(parameter.shape)}"
            )
            continue
        parameter.detach().copy_(value)
    if faults:
        raise ValueError("the weights do not match the configuration:\n  " + "\n  ".join(faults))


def _their_names(name: str, names: Names) -> list[str]:
    numbers = re.findall(r"\d+", name)
    pattern = re.sub(r"\d+", "{}", name)
    if pattern in names:
        return [each.format(*numbers) for each in names[pattern]]
    module, _, parameter = pattern.rpartition(".")
    return [f"{each.format(*numbers)}.{parameter}" for each in names[module]]
