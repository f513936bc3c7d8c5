"""Small tools for tests."""

import subprocess
import threading
import time
import urllib.request

import grpc
import torch
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from foveate import TLS
from foveate.launch import FOVEATE
from foveate_export.exporting.saving import WEIGHTS_FILE, save_graphs
from foveate_export.exporting.tracing import trace
from foveate_runtime.sessions import open_sessions


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


def run_foveate(*arguments, stdin=b"", **settings):
    """The real command, in a process of its own."""
    done = subprocess.run(
        [*FOVEATE, *map(str, arguments)], input=stdin, capture_output=True, timeout=300, **settings
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def as_onnx(module, function, examples, folder, rewrite=lambda graph: None):
    """`function`, exported and run by ONNX Runtime."""
    graph = trace(module, function, examples, ["result"])
    rewrite(graph)
    paths = save_graphs({"graph": graph}, folder / "onnx")
    session = open_sessions(paths, folder / "onnx" / WEIGHTS_FILE)["graph"]

    def run(*inputs):
        feed = {name: value.numpy() for name, value in zip(examples, inputs, strict=True)}
        return torch.from_numpy(session.run(None, feed)[0])

    return run


def health(address, service=""):
    with grpc.insecure_channel(address) as channel:
        request = health_pb2.HealthCheckRequest(service=service)
        reply = health_pb2_grpc.HealthStub(channel).Check(request, timeout=10)
    return reply.ServingStatus.Name(reply.status)


def issue_certificates(folder):
    """A new authority, and a certificate from it that serves both server and client."""
    folder.mkdir(exist_ok=True)
    files, authority = TLS(folder / "ca.crt", folder / "tls.crt", folder / "tls.key"), trustme.CA()
    issued = authority.issue_cert("localhost", "127.0.0.1")
    authority.cert_pem.write_to_path(files.ca)
    issued.cert_chain_pems[0].write_to_path(files.cert)
    issued.private_key_pem.write_to_path(files.key)
    return files


def scrape(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=10) as reply:
        return reply.read().decode()


def metric(url, name, **labels):
    """The sum of the samples that have these labels."""
    return sum(
        sample.value
        for family in text_string_to_metric_families(scrape(url))
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


class Turnstile:
    """Holds a one-worker engine after each step, so that a test can act between steps."""

    def __init__(self, engine):
        self.batch_sizes = []
        self._passes = threading.Semaphore(0)
        engine.on_step = self._hold

    def _hold(self, rows):
        self.batch_sizes.append(rows)
        self._passes.acquire(timeout=30)

    def await_step(self, number):
        wait_until(lambda: len(self.batch_sizes) >= number)

    def step(self):
        number = len(self.batch_sizes) + 1
        self._passes.release()
        self.await_step(number)

    def open(self):
        self._passes.release(100_000)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.open()
