"""Prometheus metrics. Every label value is the server's own, never a client's."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import grpc
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from foveate_runtime import Classification, Translation, Translator
from foveate_runtime.generator import GeneratingJob
from foveate_server.repository import Repository

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
ROWS = (1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 256)


class Metrics:
    def __init__(self, models: Repository) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter = partial(Counter, namespace="foveate", registry=self.registry)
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
        self.registry.register(ModelStates(models))
        models.on_step = lambda name, rows: self._batch_size.labels(name).observe(rows)

    def record_call(self, model: str, method: str, code: grpc.StatusCode, seconds: float) -> None:
        self._requests.labels(model, method, code.name).inc()
        if code is grpc.StatusCode.OK:
            self._latency.labels(model, method).observe(seconds)

    def record_translations(self, model: str, results: Sequence[Translation]) -> None:
        for reason, alike in groupby(each.finish_reason for each in results):
            self._translations.labels(model, reason).inc(len([*alike]))
        queue_wait, first_token = self._queue_wait.labels(model), self._first_token.labels(model)
        for each in results:
            if each.source_tokens:  # a blank text never reaches the model
                queue_wait.observe(each.queue_seconds)
                first_token.observe(each.first_token_seconds)
        self._tokens.labels(model, "source").inc(sum(each.source_tokens for each in results))
        self._tokens.labels(model, "target").inc(sum(each.target_tokens for each in results))

    def record_classifications(self, model: str, results: Sequence[Classification]) -> None:
        self._classifications.labels(model).inc(len(results))
        queue_wait = self._queue_wait.labels(model)
        for each in results:
            queue_wait.observe(each.queue_seconds)
        self._tokens.labels(model, "source").inc(sum(each.tokens for each in results))

    def record_generation(self, model: str, job: GeneratingJob) -> None:
        self._images.labels(model).inc(sum(map(len, job.rows)))
        self._queue_wait.labels(model).observe(job.started_at - job.submitted_at)


class ModelStates(Collector):
    """Read at each scrape from whichever versions are served then."""

    def __init__(self, models: Repository) -> None:
        self._models = models

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"foveate_{name}", meaning, labels=["model", *labels])

        info = gauge("model_info", "1 for each model.", "version", "device", "precision")
        waiting = gauge("queue_length", "Inputs waiting to start.")
        work = gauge("work_tokens", "Tokens admitted, waiting or running.")
        calls = gauge("calls_in_flight", "Calls admitted and not ended.")
        slots = gauge("slots", "Rows that can decode at once.")
        in_use = gauge("slots_in_use", "Rows held by running sentences.")
        for served in self._models:
            name, model = [served.name], served.model
            info.add_metric([*name, served.version.name, model.device, model.precision], 1)
            waiting.add_metric(name, model.engine.waiting)
            work.add_metric(name, served.admission.work)
            calls.add_metric(name, served.admission.calls)
            if isinstance(model, Translator):
                slots.add_metric(name, model.engine.slots)
                in_use.add_metric(name, model.engine.slots_in_use)
        broken = gauge("broken_versions", "Versions above the served one that failed to load.")
        for model_name, versions in self._models.broken.items():
            broken.add_metric([model_name], len(versions))
        loads = CounterMetricFamily(
            "foveate_model_loads", "Versions tried.", labels=["model", "result"]
        )
        for labels, count in self._models.loads.copy().items():
            loads.add_metric(labels, count)
        yield from (info, waiting, work, calls, slots, in_use, broken, loads)
