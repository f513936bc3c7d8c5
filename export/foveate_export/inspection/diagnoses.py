"""From measures to likely faults, each with its advice."""

from dataclasses import dataclass

import numpy as np

from foveate_export.inspection.measures import Measures

UNIFORM_ENTROPY = 0.9
STUCK_COVERAGE = 0.5
VANISHING_RATIO = 1e-3
LONG_INPUT_RATIO = 0.55  # long sentences are harder for a healthy model too
FEWEST_EXAMPLES = 40  # to compare lengths

RESTORE_GRADIENTS = "Check the residual paths (model.norm_first), or raise training.learning_rate."


@dataclass(frozen=True)
class Diagnosis:
    symptom: str
    evidence: str
    advice: str
    shows_early: bool = True  # False: a healthy model has the symptom too, until it is trained

    def __str__(self) -> str:
        return f"{self.symptom}: {self.evidence}. {self.advice}"


def diagnose(measures: Measures) -> list[Diagnosis]:
    checks = (_uniform_attention, _stuck_attention, _vanishing_gradients, _long_inputs)
    return [diagnosis for check in checks if (diagnosis := check(measures))]


# A healthy model has heads that rest on one token and heads that spread, so the best one is judged.
def _uniform_attention(measures: Measures) -> Diagnosis | None:
    if not measures.entropy.numel() or (sharpest := measures.entropy.min()) < UNIFORM_ENTROPY:
        return None
    return Diagnosis(
        "Attention is near uniform",
        f"the sharpest head's entropy is {sharpest:.0%} of the most possible",
        f"Gradients vanish, or learning is too slow or has just begun. {RESTORE_GRADIENTS}",
    )


def _stuck_attention(measures: Measures) -> Diagnosis | None:
    if not measures.coverage.numel() or (widest := measures.coverage.max()) > STUCK_COVERAGE:
        return None
    return Diagnosis(
        "Attention is stuck on a few positions",
        f"over a whole sentence, the widest head's entropy is {widest:.0%} of the most possible",
        "The keys may be too small. Raise model.head_size or model.heads.",
    )


def _vanishing_gradients(measures: Measures) -> Diagnosis | None:
    norms = measures.gradient_norms
    weakest, strongest = min(norms, key=norms.__getitem__), max(norms, key=norms.__getitem__)
    if norms[weakest] >= VANISHING_RATIO * norms[strongest]:
        return None
    return Diagnosis(
        "Gradients vanish",
        f"the norm is {norms[weakest]:.1e} in {weakest} and {norms[strongest]:.1e} in {strongest}",
        RESTORE_GRADIENTS,
    )


def _long_inputs(measures: Measures) -> Diagnosis | None:
    if len(measures.source_lengths) < FEWEST_EXAMPLES:
        return None
    quarters = np.array_split(np.argsort(measures.source_lengths, kind="stable"), 4)
    short, long = measures.accuracy(quarters[0]), measures.accuracy(quarters[-1])
    if long >= LONG_INPUT_RATIO * short:
        return None
    return Diagnosis(
        "Quality falls on long inputs",
        f"token accuracy is {short:.0%} on the shortest quarter, and {long:.0%} on the longest",
        'Positions may fail to generalise. Use a Transformer with model.positions = "relative".',
        shows_early=False,
    )
