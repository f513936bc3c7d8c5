"""The quality gate: does a reduced precision answer a sample as fp32 does?"""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sacrebleu.metrics.chrf import CHRF

from foveate_export.evaluation.running import classify_inputs, translate_lines
from foveate_export.exporting.samples import Sample
from foveate_runtime import Classifier, ClassifyOptions, GenerateOptions, Generator, Translator
from foveate_runtime.classifier import Content
from foveate_runtime.manifest import Gate, Precision

CHRF_THRESHOLD = 90.0
OVERLAP_THRESHOLD = 97.0
PSNR_THRESHOLD = 35.0  # a typical pixel is off by under 2% of the range


@dataclass(frozen=True)
class Judge:
    metric: str
    threshold: float
    sample: str
    sample_size: int
    answer: Callable[[Path, Precision], Any]
    score: Callable[[Any, Any], float]  # of a precision's answers, given fp32's

    def __call__(self, bundle: Path, precisions: Sequence[Precision]) -> dict[Precision, Gate]:
        exact = self.answer(bundle, "fp32")
        scores = {each: self.score(self.answer(bundle, each), exact) for each in precisions}
        return {
            precision: Gate(
                metric=self.metric,
                score=round(score, 2),
                threshold=self.threshold,
                sample=self.sample,
                sample_size=self.sample_size,
                passed=bool(score >= self.threshold),
            )
            for precision, score in scores.items()
        }


def translator_judge(sample: Sample[str]) -> Judge:
    """chrF of greedy translations, with fp32's as the references."""

    def translations(bundle: Path, precision: Precision) -> list[str]:
        with Translator(bundle, precision=precision, device="cpu") as translator:
            return [each.text for each in translate_lines(translator, sample.inputs, sample.name)]

    def chrf(rounded: list[str], exact: list[str]) -> float:
        return float(CHRF().corpus_score(rounded, [exact]).score)

    size = len(sample.filled)
    return Judge("chrF against fp32", CHRF_THRESHOLD, sample.name, size, translations, chrf)


def classifier_judge(sample: Sample[Content]) -> Judge:
    """The share of probability that stays where fp32 put it."""

    def probabilities(bundle: Path, precision: Precision) -> NDArray[np.float64]:
        with Classifier(bundle, precision=precision, device="cpu") as classifier:
            options = ClassifyOptions(top_k=len(classifier.spec.labels))
            results = classify_inputs(
                classifier, sample.filled, lambda i: f"{sample.name}, input {i + 1}", options
            )
        by_label = (sorted(each.predictions, key=lambda p: p.label) for each in results)
        return np.array([[p.probability for p in predictions] for predictions in by_label])

    def overlap(rounded: NDArray[np.float64], exact: NDArray[np.float64]) -> float:
        return float(100 * np.minimum(exact, rounded).sum() / max(exact.sum(), rounded.sum()))

    metric, size = "probability in common with fp32 (%)", len(sample.filled)
    return Judge(metric, OVERLAP_THRESHOLD, sample.name, size, probabilities, overlap)


def generator_judge(count: int = 200) -> Judge:
    """The peak signal-to-noise ratio of images, with fp32's as the originals."""

    def images(bundle: Path, precision: Precision) -> NDArray[np.float32]:
        with Generator(bundle, precision=precision, device="cpu") as generator:
            made = generator.stream(GenerateOptions(seed=0, count=count))
            return np.array([Image.open(io.BytesIO(each.png)) for each in made], np.float32)

    def psnr(rounded: NDArray[np.float32], exact: NDArray[np.float32]) -> float:
        return 10 * math.log10(255**2 / max(float(np.mean((exact - rounded) ** 2)), 1e-6))

    return Judge("PSNR against fp32 (dB)", PSNR_THRESHOLD, "seed 0", count, images, psnr)
