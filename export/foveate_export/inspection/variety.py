"""Whether a generator repeats itself."""

import torch
from torch import Tensor
from torch.nn import functional

from foveate_export.inspection.diagnoses import Diagnosis

COLLAPSED_VARIETY = 0.4
THUMBNAIL = 8


def variety(generated: Tensor, real: Tensor) -> float:
    """How far a typical sample is from its nearest fellow: 1 is as far as among real images.

    Both are [count, 3, size, size], with equal counts.
    """
    return float(_spacing(generated) / _spacing(real).clamp(min=1e-6))


def diagnose_collapse(measured: float) -> list[Diagnosis]:
    if measured >= COLLAPSED_VARIETY:
        return []
    return [
        Diagnosis(
            "Generated images repeat",
            f"they lie {measured:.0%} as far from each other as real images do",
            "This is mode collapse. Give the discriminator attention "
            "(model.discriminator_attention_after), more channels or a higher learning rate.",
        )
    ]


def _spacing(images: Tensor) -> Tensor:
    # Thumbnails, so that noise on top of one picture does not pass for variety.
    points = functional.adaptive_avg_pool2d(images, THUMBNAIL).flatten(1)
    return torch.cdist(points, points).fill_diagonal_(torch.inf).amin(1).median()
