"""Measures and diagnoses as text."""

from collections.abc import Sequence

import numpy as np

from foveate_export.evaluation.translation import length_bands
from foveate_export.inspection.diagnoses import diagnose
from foveate_export.inspection.measures import Measures


def report(measures: Measures, sources: Sequence[str]) -> str:
    lines = [
        f"{len(sources)} pairs: loss {measures.loss:.3f}, token accuracy {measures.accuracy():.1%}"
    ]
    for band, members in length_bands(sources).items():
        accuracy = measures.accuracy(np.array(members))
        lines.append(f"  {band:>12}: {accuracy:.1%} of {len(members)} pairs' tokens")
    if measures.entropy.numel():
        lines.append("Cross-attention entropy by head (0: one position, 1: uniform)")
    for number, heads in enumerate(measures.entropy.tolist(), 1):
        lines.append(f"  layer {number}: " + " ".join(f"{entropy:.2f}" for entropy in heads))
    lines.append("Gradient norms")
    lines += [f"  {layer}: {norm:.2g}" for layer, norm in measures.gradient_norms.items()]
    lines += [str(diagnosis) for diagnosis in diagnose(measures)] or ["No fault was found."]
    return "\n".join(lines)
