"""Prometheus metrics. Every label value is the server's own, never a client's."""

from functools import partial

import grpc
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from foveate_runtime import Classification, Translation, Translator
from foveate_runtime.generator import GeneratingJob
from foveate_runtime.loading import AnyModel

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
ROWS = (1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 256)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter = partial(Counter, namespace="foveate", registry=self.registry)
        gauge = partial(Gauge, namespace="foveate", registry=self.registry)
        histogram = partial(Histogram, namespace="foveate", registry=self.registry, buckets=SECONDS)

        self._requests = counter("requests", "Calls ended.", ["model", "method", "code"])
        self._latency = histogram(
            "request_duration_seconds", "Duration of successful calls.", ["model", "method"]
        )
        self._queue_wait = histogram("queue_wait_seconds", "An input's wait to start.", ["model"])
        self._first_token = histogram(
            "time_to_first_token_seconds", "A text's wait for its first token.", ["model"]
        )
        self._batch_size = histogram("batch_size", "Rows in a step.", ["model"], buckets=ROWS)
        self._tokens = counter("tokens", "Tokens read and written.", ["model", "side"])
        self._translations = counter("translations", "Texts done.", ["model", "finish_reason"])
        self._classifications = counter("classifications", "Texts and images done.", ["model"])
        self._images = counter("generated_images", "Images made.", ["model"])
        self._slots = gauge("slots", "Rows that can decode at once.", ["model"])
        self._slots_in_use = gauge("slots_in_use", "Rows held by running texts.", ["model"])
        self._waiting = gauge("queue_length", "Inputs waiting to start.", ["model"])
        self._info = gauge("model_info", "1 for each model.", ["model", "device", "precision"])

    def watch(self, name: str, model: AnyModel) -> None:
        engine = model.engine
        engine.on_step = self._batch_size.labels(name).observe
        self._info.labels(name, model.device, model.precision).set(1)
        self._waiting.labels(name).set_function(lambda: engine.waiting)
        if isinstance(model, Translator):
            self._slots.labels(name).set(model.engine.slots)
            self._slots_in_use.labels(name).set_function(lambda: model.engine.slots_in_use)

    def record_call(self, model: str, method: str, code: grpc.StatusCode, seconds: float) -> None:
        self._requests.labels(model, method, code.name).inc()
        if code is grpc.StatusCode.OK:
            self._latency.labels(model, method).observe(seconds)

    def record_translation(self, model: str, translation: Translation) -> None:
        self._translations.labels(model, translation.finish_reason).inc()
        if translation.source_tokens:  # a blank text never reaches the model
            self._queue_wait.labels(model).observe(translation.queue_seconds)
            self._first_token.labels(model).observe(translation.first_token_seconds)
            self._tokens.labels(model, "source").inc(translation.source_tokens)
            self._tokens.labels(model, "target").inc(translation.target_tokens)

    def record_classification(self, model: str, result: Classification) -> None:
        self._classifications.labels(model).inc()
        self._queue_wait.labels(model).observe(result.queue_seconds)
        self._tokens.labels(model, "source").inc(result.tokens)

    def record_generation(self, model: str, job: GeneratingJob) -> None:
        self._images.labels(model).inc(sum(map(len, job.rows)))
        self._queue_wait.labels(model).observe(job.started_at - job.submitted_at)
