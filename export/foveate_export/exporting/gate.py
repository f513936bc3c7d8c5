"""The quality gate: does int8 translate a sample as fp32 does?"""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from sacrebleu.metrics.chrf import CHRF

from foveate_export.data.lines import read_lines
from foveate_export.evaluation import translate_lines
from foveate_runtime import Translator
from foveate_runtime.manifest import Gate

THRESHOLD = 90.0
VALIDATION_LINES = 200


@dataclass(frozen=True)
class Sample:
    name: str
    lines: list[str]

    @property
    def size(self) -> int:
        return sum(bool(line.strip()) for line in self.lines)


def read_sample(path: Path) -> Sample:
    sample = Sample(path.name, read_lines(path))
    if not sample.size:
        raise ValueError(f"the sample {path} has no text")
    return sample


def validation_sample(run: Path, language: str) -> Sample | None:
    path = run / f"valid.{language}"
    return Sample(path.name, read_lines(path)[:VALIDATION_LINES]) if path.is_file() else None


def built_in_sample(language: str) -> Sample | None:
    for file in resources.files(__package__).joinpath("samples").iterdir():
        if file.name == f"{language.lower()}.txt":
            return Sample("built-in", file.read_text(encoding="utf-8").splitlines())
    return None


def run_gate(bundle: Path, sample: Sample) -> Gate:
    """chrF of int8's greedy translations, with fp32's as the references."""
    with Translator(bundle, precision="fp32") as translator:
        exact = translate_lines(translator, sample.lines, sample.name)
    with Translator(bundle, precision="int8") as translator:
        rounded = translate_lines(translator, sample.lines, sample.name)
    score = CHRF().corpus_score([t.text for t in rounded], [[t.text for t in exact]]).score
    return Gate(
        metric="chrF against fp32",
        score=round(score, 2),
        threshold=THRESHOLD,
        sample=sample.name,
        sample_size=sample.size,
        passed=score >= THRESHOLD,
    )
