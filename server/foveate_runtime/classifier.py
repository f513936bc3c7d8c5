"""A text or image classification bundle, running in this process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foveate_runtime.batching import BatchingEngine, RowsJob
from foveate_runtime.classification import Classification, ClassifyOptions, Prediction
from foveate_runtime.classifying.explanation import attended_words, heat_map
from foveate_runtime.classifying.graph import ClassifierGraph, Reading, Row
from foveate_runtime.errors import InvalidInput
from foveate_runtime.images import Box, read_picture
from foveate_runtime.manifest import ClassificationSpec, ImageSpec
from foveate_runtime.model import Model
from foveate_runtime.text import tokenize
from foveate_runtime.windows import WindowCodec

DEFAULT_OPTIONS = ClassifyOptions()
MAX_CHARACTERS = 1_000_000

Content = str | bytes  # a text, or an image file


@dataclass(eq=False, slots=True)
class ClassifyingJob(RowsJob[Row, Reading]):
    content: Content
    options: ClassifyOptions
    box: Box | None = None


class Classifier(Model[ClassifyingJob, Classification]):
    def _start(self) -> None:
        self.spec = self.bundle.spec(ClassificationSpec)
        given = self.spec.input
        self._reader = given if isinstance(given, ImageSpec) else WindowCodec.of(self.bundle, given)
        workers = self._workers(given.tokens if isinstance(given, ImageSpec) else 0)
        graphs = [ClassifierGraph(sessions, self.spec) for sessions, _ in workers]
        self.engine = BatchingEngine(graphs, self.limits)

    def classify(
        self,
        inputs: Sequence[Content],
        options: ClassifyOptions = DEFAULT_OPTIONS,
        *,
        timeout: float | None = None,
    ) -> list[Classification]:
        """Classify each input, in order. Raises TimeoutError after `timeout` seconds."""
        return self._complete(list(self.prepare(inputs, options)), timeout)

    def prepare(
        self, inputs: Sequence[Content], options: ClassifyOptions
    ) -> Iterator[ClassifyingJob]:
        """Check and read the inputs, one at a time so that the caller can give up."""
        if isinstance(inputs, str | bytes):
            raise TypeError("inputs must be a list of texts or of image files, not one of them")
        self.engine.require_room(len(inputs))
        for index, content in enumerate(inputs):
            try:
                yield self._job(content, options)
            except InvalidInput as error:
                raise InvalidInput(str(error), index) from error

    def read(self, job: ClassifyingJob) -> Classification:
        readings = job.done.result()
        attention = [reading.attention for reading in readings] if job.options.attention else []
        content, reader = job.content, self._reader
        is_text = isinstance(content, str)
        return Classification(
            predictions=self._predictions(readings, job.options.top_k),
            windows=len(readings),
            tokens=sum(map(len, job.rows)) if is_text else 0,
            spans=attended_words(content, reader, attention)
            if attention and isinstance(content, str) and isinstance(reader, WindowCodec)
            else (),
            heat_map=heat_map(content, job.box, attention[0])
            if attention and isinstance(content, bytes) and job.box
            else None,
            queue_seconds=job.started_at - job.submitted_at,
            total_seconds=job.finished_at - job.submitted_at,
        )

    def _job(self, content: Content, options: ClassifyOptions) -> ClassifyingJob:
        if isinstance(self._reader, ImageSpec):
            if not isinstance(content, bytes):
                raise InvalidInput("this model classifies images, not texts")
            pixels, box = read_picture(content, self._reader)
            return ClassifyingJob(content, options, box, rows=[pixels])
        if not isinstance(content, str):
            raise InvalidInput("this model classifies texts, not images")
        if len(content) > MAX_CHARACTERS:
            raise InvalidInput(
                f"the text has {len(content):,} characters; the limit is {MAX_CHARACTERS:,}"
            )
        [tokens] = tokenize(self._reader.tokenizer, [content])
        if not tokens:
            raise InvalidInput("the text is blank")
        return ClassifyingJob(content, options, rows=self._reader.split(tokens))

    def _predictions(self, readings: Sequence[Reading], top_k: int) -> tuple[Prediction, ...]:
        logits = np.add.reduce([each.scores for each in readings], dtype=np.float64) / len(readings)
        # A softmax over all labels, or a sigmoid for each.
        rivals = np.logaddexp(0, logits) if self.spec.multi_label else np.logaddexp.reduce(logits)
        probabilities = np.exp(logits - rivals)
        best = np.argsort(-logits, kind="stable")[:top_k]
        return tuple(Prediction(self.spec.labels[i], float(probabilities[i])) for i in best)
