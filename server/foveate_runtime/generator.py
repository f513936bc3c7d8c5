"""An image generation bundle, running in this process."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from foveate_runtime.batching import BatchingEngine, RowsJob
from foveate_runtime.generating.frames import Frame, frames
from foveate_runtime.generating.graph import GeneratorGraph
from foveate_runtime.generation import GeneratedImage, GenerateOptions
from foveate_runtime.manifest import GenerationSpec
from foveate_runtime.model import Model

JOBS_PER_WORKER = 3  # of one request at a time: enough to keep busy, and others wait little

GeneratingJob = RowsJob[list[Frame], list[bytes]]


class Generator(Model[GeneratingJob, list[GeneratedImage]]):
    def _start(self) -> None:
        self.spec = self.bundle.spec(GenerationSpec)
        workers = self._workers(self.spec.tokens)
        graphs = [GeneratorGraph(sessions, self.spec) for sessions, _ in workers]
        self.engine = BatchingEngine(graphs, self.limits)
        self.window = min(JOBS_PER_WORKER * self.limits.workers, self.limits.max_queue)

    def generate(self, options: GenerateOptions) -> list[GeneratedImage]:
        return list(self.stream(options))

    def stream(self, options: GenerateOptions) -> Iterator[GeneratedImage]:
        """Yield the images in order. Only a few are made ahead of the reader."""
        with closing(self.paced(self.prepare(options), self.window)) as jobs:
            for job in jobs:
                yield from self.read(job)

    def prepare(self, options: GenerateOptions) -> Iterator[GeneratingJob]:
        """Checks the request at once. Each job is at most a batch of frames."""
        remaining = frames(self.spec, options)
        size = max(1, self.limits.batch_tokens // self.spec.tokens)
        return (RowsJob(rows=[row]) for row in iter(lambda: list(islice(remaining, size)), []))

    def read(self, job: GeneratingJob) -> list[GeneratedImage]:
        [row], [files], labels = job.rows, job.done.result(), self.spec.labels or ("",)
        return [
            GeneratedImage(png, labels[frame.nearest_class])
            for frame, png in zip(row, files, strict=True)
        ]
