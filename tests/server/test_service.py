"""A real server process, called over loopback."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest
from grpc import StatusCode
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from foveate import Client, FoveateError
from foveate.launch import launch_server
from tests.checkpoints import sentences
from tests.helpers import health, metric, run_foveate, scrape, wait_until

LINES = sentences("en")
SERVICE = "foveate.v1.InferenceService"


def wait_until_idle(server):
    url = server.metrics_url
    wait_until(
        lambda: metric(url, "foveate_slots_in_use") + metric(url, "foveate_queue_length") == 0
    )


@pytest.mark.parametrize("service", ["", SERVICE])
def test_health(server, service):
    assert health(server.address, service) == "SERVING"


def test_reflection(server):
    with grpc.insecure_channel(server.address) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        assert {SERVICE, "grpc.health.v1.Health"} <= set(database.get_services())
        [service] = database.FindFileContainingSymbol(SERVICE).service
    assert {"Translate", "TranslateStream", "ListModels"} <= {m.name for m in service.method}


def test_both_ports_are_on_loopback(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    hosts = [each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == "LISTEN"]
    assert hosts == ["127.0.0.1"] * 2


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ({"model": "fr-en"}, StatusCode.NOT_FOUND, "'fr-en'; this server has .*en-de, .*tiny"),
        ({"model": "é" * 100_000}, StatusCode.NOT_FOUND, "this server has"),
        ({"beam_size": -1}, StatusCode.INVALID_ARGUMENT, "beam_size must be from 1 to 16"),
        ({"max_tokens": 0}, StatusCode.INVALID_ARGUMENT, "max_tokens must be from 1 to 256"),
        ({"text": "the " * 600_000}, StatusCode.INVALID_ARGUMENT, "2,400,000 characters"),
    ],
    ids=range(5),
)
def test_a_bad_request_gets_its_status_and_cause(client, arguments, code, message):
    arguments = {"text": "Hello.", "model": "tiny"} | arguments
    for call in (client.translate, lambda **given: list(client.translate_stream(**given))):
        with pytest.raises(FoveateError, match=message) as caught:
            call(**arguments)
        assert caught.value.code is code


def test_bad_requests_do_not_disturb_concurrent_good_ones(client):
    def call(text):
        try:
            return client.translate(text, model="tiny", beam_size=2).text
        except FoveateError as error:
            return error.code

    texts = [text for line in LINES for text in (line, "a" * 2_000_001)]
    expected = [call(text) for text in texts]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(call, texts)) == expected
    assert set(expected[1::2]) == {StatusCode.INVALID_ARGUMENT}


def test_an_expired_call_frees_its_slots_and_its_queue(server, client):
    url = server.metrics_url
    before = metric(url, "foveate_batch_size_sum", model="en-de")
    with pytest.raises(FoveateError) as caught:
        client.translate(LINES * 100, model="en-de", beam_size=4, timeout=1)
    assert caught.value.code is StatusCode.DEADLINE_EXCEEDED
    wait_until_idle(server)
    assert metric(url, "foveate_batch_size_sum", model="en-de") - before < 4000 * 4 * 5
    assert metric(url, "foveate_requests_total", model="en-de", code="DEADLINE_EXCEEDED") >= 1


def test_an_abandoned_stream_stops_decoding(server, client):
    url = server.metrics_url
    before = metric(url, "foveate_translations_total", model="en-de")
    stream = client.translate_stream(" ".join(LINES[:8]), model="en-de")
    assert next(stream).text
    stream.close()
    wait_until(lambda: metric(url, "foveate_requests_total", code="CANCELLED") >= 1)
    wait_until_idle(server)
    assert metric(url, "foveate_translations_total", model="en-de") == before


def test_a_full_queue_is_resource_exhausted(t5_bundle):
    with (
        launch_server(t5_bundle, "--workers=1", "--max-slots=1", "--max-queue=200") as server,
        ThreadPoolExecutor() as pool,
        Client(server.address, retries=0) as client,
    ):
        pool.submit(client.translate, LINES * 5, model="en-de")
        wait_until(lambda: metric(server.metrics_url, "foveate_queue_length") > 0)
        with pytest.raises(FoveateError, match="the queue is full") as caught:
            client.translate(LINES * 5, model="en-de")
    assert caught.value.code is StatusCode.RESOURCE_EXHAUSTED


def test_metrics_count_what_happened_and_hold_no_clients_string(tiny_bundle):
    with launch_server(tiny_bundle, "--precision=int8") as server, Client(server.address) as client:
        results = client.translate(LINES[:5], model="tiny")
        with pytest.raises(FoveateError):
            client.translate("Hello.", model="private-name")

        def value(name, **labels):
            return metric(server.metrics_url, f"foveate_{name}", **labels)

        wait_until(lambda: value("requests_total", model="", code="NOT_FOUND") == 1)
        assert value("requests_total", model="tiny", method="Translate", code="OK") == 1
        assert value("request_duration_seconds_count") == 1
        assert value("queue_wait_seconds_count") == value("time_to_first_token_seconds_count") == 5
        assert value("tokens_total", side="source") == sum(r.source_tokens for r in results)
        assert value("tokens_total", side="target") == sum(r.target_tokens for r in results)
        assert value("batch_size_sum") >= value("tokens_total", side="target")
        assert value("model_info", model="tiny", device="cpu", precision="int8") == 1
        assert value("slots") > value("slots_in_use") == 0
        assert "private-name" not in scrape(server.metrics_url)


def test_sigterm_lets_a_call_finish(t5_bundle):
    with launch_server(t5_bundle) as server, Client(server.address) as client:
        stream = client.translate_stream(LINES[-1], model="en-de")
        next(stream)
        server.process.terminate()
        assert list(stream)[-1].translation.finish_reason == "end"
        assert server.process.wait(30) == 0


def test_a_server_that_cannot_start_says_why(server, tiny_bundle, tmp_path):
    port = server.address.rpartition(":")[2]
    for arguments, message in (
        ((tmp_path,), "holds no bundle"),
        ((tiny_bundle, "--port", port, "--metrics-port", 0), "the port is in use"),
        ((tiny_bundle, "--port", 0, "--metrics-port", port), "cannot serve metrics"),
        ((tiny_bundle, "--workers", 0), "workers must be 1 or more"),
    ):
        done = run_foveate("serve", *arguments)
        assert done.returncode == 1
        assert message in done.stderr
        assert "Traceback" not in done.stderr
