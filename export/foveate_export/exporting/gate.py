"""The quality gate: does int8 answer a sample as fp32 does?"""

import io
import math
from pathlib import Path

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


def gate_translator(bundle: Path, sample: Sample[str]) -> Gate:
    """chrF of int8's greedy translations, with fp32's as the references."""

    def translations(precision: Precision) -> list[str]:
        with Translator(bundle, precision=precision) as translator:
            return [each.text for each in translate_lines(translator, sample.inputs, sample.name)]

    score = CHRF().corpus_score(translations("int8"), [translations("fp32")]).score
    return _verdict("chrF against fp32", score, CHRF_THRESHOLD, sample)


def gate_classifier(bundle: Path, sample: Sample[Content]) -> Gate:
    """The share of probability that int8 leaves where fp32 put it."""

    def probabilities(precision: Precision) -> NDArray[np.float64]:
        with Classifier(bundle, precision=precision) as classifier:
            options = ClassifyOptions(top_k=len(classifier.spec.labels))
            results = classify_inputs(
                classifier, sample.filled, lambda i: f"{sample.name}, input {i + 1}", options
            )
        by_label = (sorted(each.predictions, key=lambda p: p.label) for each in results)
        return np.array([[p.probability for p in predictions] for predictions in by_label])

    exact, rounded = probabilities("fp32"), probabilities("int8")
    score = 100 * np.minimum(exact, rounded).sum() / np.maximum(exact.sum(), rounded.sum())
    return _verdict("probability in common with fp32 (%)", score, OVERLAP_THRESHOLD, sample)


def gate_generator(bundle: Path) -> Gate:
    """The peak signal-to-noise ratio of int8's images, with fp32's as the originals."""

    def images(precision: Precision) -> list[bytes]:
        with Generator(bundle, precision=precision) as generator:
            return [each.png for each in generator.stream(GenerateOptions(seed=0, count=200))]

    sample = Sample[Content]("seed 0", originals := images("fp32"))
    exact, rounded = (
        np.array([Image.open(io.BytesIO(png)) for png in files], np.float32)
        for files in (originals, images("int8"))
    )
    score = 10 * math.log10(255**2 / max(float(np.mean((exact - rounded) ** 2)), 1e-6))
    return _verdict("PSNR against fp32 (dB)", score, PSNR_THRESHOLD, sample)


def _verdict(metric: str, score: float, threshold: float, sample: Sample[Content]) -> Gate:
    return Gate(
        metric=metric,
        score=round(score, 2),
        threshold=threshold,
        sample=sample.name,
        sample_size=len(sample.filled),
        passed=bool(score >= threshold),
    )
