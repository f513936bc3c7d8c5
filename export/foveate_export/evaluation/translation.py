"""sacreBLEU and chrF, and the bands of length that they are reported by."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

BAND_LIMITS = (10, 15, 20, 30, 50)
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")


class Score(NamedTuple):
    name: str
    value: float
    signature: str


def length_bands(texts: Sequence[str]) -> dict[str, list[int]]:
    """The positions of the texts, grouped by their number of words."""
    names = [f"{low + 1}-{high} words" for low, high in pairwise((0, *BAND_LIMITS))]
    names.append(f"{BAND_LIMITS[-1] + 1}+ words")
    bands: dict[str, list[int]] = {name: [] for name in names}
    for index, text in enumerate(texts):
        bands[names[bisect_left(BAND_LIMITS, len(WORD.findall(text)))]].append(index)
    return {name: members for name, members in bands.items() if members}


def score(hypotheses: Sequence[str], references: Sequence[str], language: str) -> list[Score]:
    """Cased sacreBLEU and chrF."""
    # These scripts have no spaces for the default tokenizer to split at.
    tokenize = {"zh": "zh", "ja": "char"}.get(language.lower()[:2], "13a")
    scores = []
    for metric in (BLEU(tokenize=tokenize), CHRF()):
        result = metric.corpus_score(hypotheses, [references])
        scores.append(Score(result.name, result.score, str(metric.get_signature())))
    return scores
