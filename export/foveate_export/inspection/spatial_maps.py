"""Where one pixel of a generated image attends, with a panel for each layer and head."""

import math
from dataclasses import dataclass
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor

from foveate_export.inspection.recording import recording
from foveate_export.models.generation_model import GenerationModel
from foveate_export.models.sagan import as_levels
from foveate_runtime import GenerateOptions
from foveate_runtime.generating.frames import frames

PANEL_INCHES = 2.4


@dataclass(frozen=True)
class PixelAttention:
    image: Tensor  # [size, size, 3], bytes
    label: str
    pixel: tuple[int, int]  # across, down
    maps: list[Tensor]  # for each layer, [heads, side, side]


@torch.no_grad()
def pixel_attention(
    model: GenerationModel, options: GenerateOptions, pixel: tuple[int, int] | None
) -> PixelAttention:
    """The image is the one that a server makes of the same options."""
    size = model.spec.image_size
    across, down = pixel or (size // 2, size // 2)
    if not (0 <= across < size and 0 <= down < size):
        raise ValueError(f"the pixel's X and Y must be from 0 to {size - 1}")
    frame = next(frames(model.spec, options))
    with recording(model.network, "layers") as layers:
        images = model.network(torch.tensor(frame.latent)[None], torch.tensor(frame.classes[:1]))
    if not layers:
        raise ValueError("this generator has no attention to draw")
    maps = []
    for [weights] in layers:
        side = math.isqrt(weights.shape[-1])
        place = down * side // size * side + across * side // size
        maps.append(weights[:, place].reshape(-1, side, side))
    label = model.labels[frame.nearest_class] if model.labels else "image"
    return PixelAttention(as_levels(images)[0].byte(), label, (across, down), maps)


def draw_pixel_attention(attention: PixelAttention, path: Path) -> None:
    rows, columns = len(attention.maps), 1 + len(attention.maps[0])
    figure = Figure(figsize=(columns * PANEL_INCHES, rows * PANEL_INCHES), layout="constrained")
    edge = len(attention.image) - 0.5
    grid = figure.subplots(rows, columns, squeeze=False)
    for panels, heads in zip(grid, attention.maps, strict=True):
        panels[0].set_title(attention.label, fontsize=9, parse_math=False)
        for panel in panels:
            panel.imshow(attention.image.numpy())
            panel.plot(*attention.pixel, "+", color="cyan", markersize=12)
            panel.set_axis_off()
        for number, weights in enumerate(heads.numpy(), 1):
            extent, side = (-0.5, edge, edge, -0.5), len(weights)
            panels[number].imshow(weights, "inferno", vmin=0, alpha=0.7, extent=extent)
            title = f"{side} x {side}, head {number}: peak {weights.max():.0%}"
            panels[number].set_title(title, fontsize=9)
    figure.savefig(path, dpi=110)
