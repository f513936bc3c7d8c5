"""Many images as one."""

import io
import math
from collections.abc import Sequence

from PIL import Image


def as_grid(images: Sequence[bytes], columns: int | None = None) -> Image.Image:
    """Row by row; by default, about as wide as it is high."""
    columns = min(columns or math.ceil(math.sqrt(len(images))), len(images))
    width, height = Image.open(io.BytesIO(images[0])).size
    grid = Image.new("RGB", (columns * width, math.ceil(len(images) / columns) * height), "white")
    for number, png in enumerate(images):
        row, column = divmod(number, columns)
        grid.paste(Image.open(io.BytesIO(png)), (column * width, row * height))
    return grid
