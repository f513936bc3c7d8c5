"""Any number of inputs through a model in this process, with a progress bar on a terminal."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from foveate_runtime import (
    Classification,
    Classifier,
    ClassifyOptions,
    InvalidInput,
    TranslateOptions,
    Translation,
    Translator,
)
from foveate_runtime.classifier import Content
from foveate_runtime.engine import Job
from foveate_runtime.model import Model
from foveate_runtime.translator import DEFAULT_OPTIONS

Place = Callable[[int], str]  # where an input came from, for an error's message

CLASSIFIED_AT_ONCE = 256  # images are held decoded while they wait


def translate_lines(
    translator: Translator,
    lines: Sequence[str],
    file_name: str,
    options: TranslateOptions = DEFAULT_OPTIONS,
) -> list[Translation]:
    return _run_all(
        translator,
        lambda part: translator.prepare(lines[part], options),
        len(lines),
        translator.limits.max_queue,
        lambda index: f"{file_name}, line {index + 1}",
    )


def classify_inputs(
    classifier: Classifier, inputs: Sequence[Content | Path], place: Place, options: ClassifyOptions
) -> list[Classification]:
    def contents(part: slice) -> list[Content]:
        return [each.read_bytes() if isinstance(each, Path) else each for each in inputs[part]]

    return _run_all(
        classifier,
        lambda part: classifier.prepare(contents(part), options),
        len(inputs),
        CLASSIFIED_AT_ONCE,
        place,
    )


def _run_all[AnyJob: Job[Any], Result](
    model: Model[AnyJob, Result],
    prepare: Callable[[slice], Iterable[AnyJob]],
    count: int,
    at_once: int,
    place: Place,
) -> list[Result]:
    results = []
    with tqdm(total=count, disable=None, leave=False) as progress:
        for start in range(0, count, at_once):
            try:
                with model.running(list(prepare(slice(start, start + at_once)))) as jobs:
                    for job in jobs:
                        results.append(model.read(job))
                        progress.update()
            except InvalidInput as error:
                if error.index is None:
                    raise
                raise ValueError(f"{place(start + error.index)}: {error}") from error
    return results
