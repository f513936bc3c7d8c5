"""TLS, client certificates and tokens on every RPC; and what the log and the traces hold."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc import StatusCode
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from foveate import TLS, Client, FoveateError
from foveate.launch import launch_server
from foveate_proto import open_inference
from foveate_proto.v1 import inference_pb2 as pb
from foveate_proto.v1.inference_pb2_grpc import InferenceServiceStub
from tests.helpers import health, issue_certificates, run_foveate

SERVICES = pb.DESCRIPTOR.services_by_name["InferenceService"], open_inference.SERVICE
GUARDED = [
    f"/{service.full_name}/{method.name}"
    for service in SERVICES
    for method in service.methods
    if method.name not in ("ServerLive", "ServerReady")
] + ["/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"]


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return issue_certificates(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def guarded(tiny_bundle, ours):
    tokens = ours.ca.with_name("tokens")
    tokens.write_bytes(b"\xef\xbb\xbfold\r\n\r\nnew\r\n")
    tls = f"--tls-cert={ours.cert}", f"--tls-key={ours.key}", f"--tls-client-ca={ours.ca}"
    with launch_server(tiny_bundle, *tls, f"--token-file={tokens}", "--health-port=0") as server:
        yield server


def codes(server, tls, header):
    """Of an empty request to each RPC."""
    address, found = server.address, set()
    with (
        grpc.secure_channel(address, tls.credentials())
        if tls
        else grpc.insecure_channel(address) as channel
    ):
        for method in GUARDED:
            metadata = [("authorization", header)] if header else []
            call = channel.stream_stream(method)(iter([b""]), timeout=20, metadata=metadata)
            try:
                list(call)
            except grpc.RpcError:
                assert call.code() is not StatusCode.OK
            found.add(call.code())
    return found


@pytest.mark.parametrize(
    "header", [None, "Bearer wrong", "Bearer ", "Bearer ne", "Basic new", "new"]
)
def test_a_missing_or_wrong_token_is_refused_on_every_rpc(guarded, ours, header):
    assert codes(guarded, ours, header) == {StatusCode.UNAUTHENTICATED}


def test_a_missing_or_wrong_certificate_is_refused_on_every_rpc(guarded, ours, tmp_path):
    theirs = issue_certificates(tmp_path)
    for tls in (None, TLS(ours.ca), TLS(ours.ca, theirs.cert, theirs.key), theirs):
        assert codes(guarded, tls, "Bearer new") == {StatusCode.UNAVAILABLE}


def test_the_right_ones_are_let_in_and_probes_need_neither(guarded, ours, monkeypatch):
    assert codes(guarded, ours, "bearer old") <= {
        StatusCode.OK,
        StatusCode.NOT_FOUND,
        StatusCode.INVALID_ARGUMENT,
    }
    assert health(guarded.health_address) == "SERVING"
    with (
        Client(guarded.health_address, retries=0) as client,
        pytest.raises(FoveateError, match="UNIMPL"),
    ):
        client.list_models()
    for name, value in {"server": guarded.address, "token": "new", **vars(ours)}.items():
        monkeypatch.setenv(f"FOVEATE_{name.upper()}", str(value))
    assert run_foveate("models").stdout.startswith("tiny: en to de")


def test_half_a_setting_does_not_leave_the_server_open(tiny_bundle, ours, monkeypatch):
    def refusal(*flags):
        done = run_foveate("serve", tiny_bundle, "--port=0", "--metrics-port=0", *flags)
        assert done.returncode == 1
        return done.stderr

    assert "both --tls-cert and --tls-key" in refusal(f"--tls-client-ca={ours.ca}")
    assert "must be PEM" in refusal(f"--tls-cert={ours.ca}", f"--tls-key={ours.key}")
    monkeypatch.setenv("FOVEATE_TOKEN", "")
    assert "is empty" in refusal()


def test_logs_and_traces_name_each_call_and_hold_nothing_that_it_sent(tiny_bundle, monkeypatch):
    spans, trace = [], "ab" * 16

    class Collector(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            spans.extend(s for r in request.resource_spans for c in r.scope_spans for s in c.spans)
            return trace_service_pb2.ExportTraceServiceResponse()

    collector = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Collector(), collector)
    monkeypatch.setenv(
        "FOVEATE_OTLP_ENDPOINT", f"http://127.0.0.1:{collector.add_insecure_port('127.0.0.1:0')}"
    )
    monkeypatch.setenv("FOVEATE_HEALTH_PORT", "tcp://10.0.0.1:80")  # as Kubernetes may set it
    collector.start()
    with launch_server(tiny_bundle, "--log-level=info", log=subprocess.PIPE) as server:
        with grpc.insecure_channel(server.address) as channel:
            metadata = [("x-request-id", "mine-1"), ("traceparent", f"00-{trace}-{'cd' * 8}-01")]
            request = pb.TranslateRequest(model="tiny", texts=["private"])
            _, call = InferenceServiceStub(channel).Translate.with_call(request, metadata=metadata)
        with Client(server.address) as client, pytest.raises(FoveateError) as caught:
            client.translate("private", model="private")
        server.process.terminate()
        log = server.process.stderr.read()
    collector.stop(None)
    good, bad = (line for line in map(json.loads, log.splitlines()) if line["message"] == "call")
    assert good["request_id"] == dict(call.trailing_metadata())["x-request-id"] == "mine-1"
    assert (good["model"], good["code"], good["trace_id"]) == ("tiny", "OK", trace)
    assert (bad["request_id"], bad["code"]) == (caught.value.request_id, "NOT_FOUND")
    assert [span.trace_id.hex() for span in spans] == [trace, bad["trace_id"]]
    assert "private" not in log + str(spans)
