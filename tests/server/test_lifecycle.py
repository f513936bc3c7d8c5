"""Reloading, stopping, cancelling and ill health, with calls under way."""

import asyncio
import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import onnx_ir
import psutil
import pytest

from foveate import AsyncClient, Client
from foveate.launch import launch_server
from foveate_runtime import BundleError, EngineSettings, Translator, load_model
from foveate_runtime.bundle import checksum
from foveate_server.repository import Repository
from foveate_server.server import serving
from foveate_server.settings import ServerSettings
from tests.checkpoints import sentences
from tests.helpers import Turnstile, health, metric, wait_until

LINES = sentences("en")


@contextmanager
def under_load(client, model):
    """Any failure or changed answer is raised at the end."""
    expected, answered, stop = client.translate(LINES[0], model=model).text, [], threading.Event()

    def keep_calling():
        while not stop.is_set():
            answered.append(client.translate(LINES[0], model=model).text)

    with ThreadPoolExecutor(6) as pool:
        callers = [pool.submit(keep_calling) for _ in range(6)]
        try:
            yield answered
        finally:
            stop.set()
    assert [each.result() for each in callers]
    assert set(answered) == {expected}


def test_no_call_fails_through_twenty_reloads_with_broken_bundles_among_them(tiny_bundle, tmp_path):
    shutil.copytree(tiny_bundle, tmp_path / "m/1")
    with (
        launch_server(tmp_path, "--reload-seconds=0.05") as server,
        Client(server.address, retries=0) as client,
        under_load(client, "m") as answered,
    ):

        def state():
            return client.list_models()[0].version, metric(
                server.metrics_url, "foveate_broken_versions"
            )

        for number in range(2, 22):
            draft, previous = shutil.copytree(tiny_bundle, tmp_path / "m/.draft"), str(number - 1)
            damaged = {7: "fp32/weights.bin", 13: "manifest.json"}.get(number)
            if damaged:
                (draft / damaged).write_bytes((draft / damaged).read_bytes()[:-100])
                (draft / "int8/weights.bin").unlink()
            folder = draft.rename(tmp_path / f"m/{number}")
            if damaged:
                wait_until(lambda previous=previous: state() == (previous, 1))
                shutil.copytree(tiny_bundle, folder, dirs_exist_ok=True)  # the copy is completed
            wait_until(lambda number=number: state() == (str(number), 0))

        (tmp_path / "m/21/manifest.json").write_text("{")  # in place: it is not given up for 20
        wait_until(lambda: state() == ("21", 1))
        shutil.rmtree(tmp_path / "m/21")
        wait_until(lambda: state() == ("20", 0))
        shutil.copytree(tiny_bundle, tmp_path / "new")
        wait_until(lambda: len(client.list_models()) == 2)
        wait_until(lambda: psutil.Process(server.process.pid).num_threads() < 45)
    assert len(answered) > 20


@pytest.mark.parametrize("bundle", ["t5_bundle", "cifar10_bundle", "sagan_bundle"])
def test_a_bundle_that_misses_its_golden_outputs_does_not_open(bundle, request, tmp_path):
    copy = shutil.copytree(request.getfixturevalue(bundle), tmp_path / "bundle")
    weights = np.fromfile(copy / "int8/weights.bin", np.int8)
    for graph in (copy / "int8").glob("*.onnx"):
        for value in onnx_ir.load(graph).graph.initializers.values():
            if value.dtype == onnx_ir.DataType.INT8 and isinstance(
                value.const_value, onnx_ir.ExternalTensor
            ):
                part = weights[value.const_value.offset :][: value.const_value.length]
                part[:] = part.clip(-24, 24)  # as on a processor whose products saturate
    weights.tofile(copy / "int8/weights.bin")
    manifest = json.loads((copy / "manifest.json").read_text())
    manifest["checksums"]["int8/weights.bin"] = checksum(copy / "int8/weights.bin")
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(BundleError, match="miss their golden outputs"):
        load_model(copy, precision="int8")


def test_no_call_fails_when_one_of_two_replicas_gets_sigterm(tiny_bundle):
    with (
        launch_server(tiny_bundle, "--drain-seconds=1") as first,
        launch_server(tiny_bundle) as second,
        Client(f"{first.address},{second.address}") as client,
        under_load(client, "tiny") as answered,
    ):
        for each in (first, second):
            wait_until(lambda url=each.metrics_url: metric(url, "foveate_translations_total") > 10)
        first.process.terminate()
        wait_until(lambda: health(first.address) == "NOT_SERVING")
        assert health(first.address, "liveness") == "SERVING"
        assert first.process.wait(15) == 0  # its clients' health streams do not hold it up
        count = len(answered)
        wait_until(lambda: len(answered) > count + 10)


def test_after_a_thousand_cancellations_every_gauge_is_zero_and_the_server_rests(server):
    async def cancel_many():
        async with AsyncClient(server.address) as client:
            for round in range(10):
                calls = [
                    client.translate(LINES[:4], model="en-de", beam_size=1 + n % 2)
                    for n in range(40)
                ]
                calls += [client.classify(LINES, model="sentiment") for _ in range(30)]
                calls += [client.generate(model="sagan", count=5000) for _ in range(30)]
                tasks = list(map(asyncio.ensure_future, calls))
                await asyncio.sleep(0.03 * round)
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    asyncio.run(cancel_many())
    for name in ("slots_in_use", "queue_length", "work_tokens", "calls_in_flight"):
        wait_until(lambda name=name: metric(server.metrics_url, f"foveate_{name}") == 0)
    process = psutil.Process(server.process.pid)
    wait_until(lambda: process.cpu_percent(interval=1) <= 2)


def test_a_busy_model_does_not_starve_another(client):
    with ThreadPoolExecutor() as pool:
        busy = pool.submit(client.classify, LINES * 12, model="sentiment")
        assert client.translate("Good morning.", model="en-de").text == "Guten Morgen."
        assert not busy.done()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_stuck_or_dead_engine_fails_health(tiny_bundle):
    settings = ServerSettings(port=0, metrics_port=0, drain_seconds=0, stuck_seconds=0.3)

    def scenario(address, model):
        def becomes(status):
            wait_until(lambda: health(address) == health(address, "liveness") == status)

        time.sleep(0.4)
        assert health(address) == "SERVING"  # idle is not stuck
        with ThreadPoolExecutor() as pool, Turnstile(model.engine):
            pool.submit(model.translate, [LINES[0]])
            becomes("NOT_SERVING")
        becomes("SERVING")
        model.engine.on_step = lambda rows: 1 / 0
        with pytest.raises(TimeoutError):
            model.translate([LINES[0]], timeout=0.1)
        becomes("NOT_SERVING")

    async def serve(models):
        async with serving(models, settings) as at:
            with models.using("tiny", Translator) as served:
                await asyncio.to_thread(scenario, at.grpc, served.model)

    with Repository(tiny_bundle, None, EngineSettings(workers=1), settings) as models:
        asyncio.run(serve(models))
