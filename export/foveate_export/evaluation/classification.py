"""Accuracy, macro-F1 and the confusion matrix."""

from collections import Counter
from collections.abc import Sequence

WIDEST_MATRIX = 20  # classes; with more, the commonest mistakes are listed instead


class Confusion:
    """How often each true label was given each predicted one."""

    def __init__(self, truths: Sequence[str], predictions: Sequence[str]) -> None:
        self._counts = Counter(zip(truths, predictions, strict=True))
        self._mentions = Counter([*truths, *predictions])
        self._labels = sorted(self._mentions)

    @property
    def accuracy(self) -> float:
        return sum(self._counts[label, label] for label in self._labels) / self._counts.total()

    @property
    def macro_f1(self) -> float:
        """Over the labels that occur as a truth or as a prediction."""
        scores = [2 * self._counts[label, label] / self._mentions[label] for label in self._labels]
        return sum(scores) / len(scores)

    def __str__(self) -> str:
        if len(self._labels) > WIDEST_MATRIX:
            mistakes = [(t, p, n) for (t, p), n in self._counts.most_common() if t != p]
            lines = [f"{n:>6} {t} taken for {p}" for t, p, n in mistakes[:WIDEST_MATRIX]]
            return "\n".join(["The commonest mistakes", *lines])
        rows = [["true \\ predicted", *self._labels]]
        rows += [[t, *(str(self._counts[t, p]) for p in self._labels)] for t in self._labels]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths, strict=True)) for row in rows)
