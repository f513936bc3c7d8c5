"""grpcurl, buf and Prometheus against the real API and a real server."""

import json
import math
import subprocess
from urllib.error import URLError
from urllib.parse import urlencode

import pytest

from foveate.commands.demo import PICTURE
from tests.deploy.programs import CHART, ROOT, free_ports, run, running
from tests.helpers import scrape, wait_until

pytestmark = pytest.mark.deploy


def test_buf_finds_nothing_in_the_api():
    assert run("buf", "lint", cwd=ROOT / "protos").stdout == ""


def test_grpcurl_calls_both_protocols_by_reflection(server):
    def call(method, request):
        return run(
            "grpcurl", "-plaintext", "-d", json.dumps(request), server.address, method
        ).stdout

    assert "Guten Morgen." in call(
        "foveate.v1.InferenceService/Translate", {"model": "en-de", "texts": ["Good morning."]}
    )
    assert "translation" in call("inference.GRPCInferenceService/ModelMetadata", {"name": "en-de"})
    assert "SERVING" in call("grpc.health.v1.Health/Check", {"service": "liveness"})


def test_the_alerts_fire_when_they_should():
    assert (
        "SUCCESS" in run("promtool", "test", "rules", ROOT / "tests/deploy/alerts_test.yaml").stdout
    )


def test_every_query_of_the_dashboard_has_data(server, client, tmp_path):
    target = server.metrics_url.split("/")[2]
    config = (ROOT / "deploy/compose/prometheus.yaml").read_text()
    config = config.replace("foveate:9090", target).replace("5s", "500ms")
    (tmp_path / "prometheus.yaml").write_text(config)
    (tmp_path / "alerts.yaml").write_text((CHART / "files/alerts.yaml").read_text())
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    waiting = {t["expr"].replace("$__rate_interval", "1m") for p in panels for t in p["targets"]}
    assert len(waiting) > 15
    [port] = free_ports(1)

    def has_data(query):
        try:
            reply = json.loads(
                scrape(f"http://127.0.0.1:{port}/api/v1/query?{urlencode({'query': query})}")
            )
        except URLError:  # it is starting
            return False
        return any(math.isfinite(float(each["value"][1])) for each in reply["data"]["result"])

    def all_answered():
        client.translate("Good morning.", model="en-de")
        client.classify(PICTURE.read_bytes(), model="cifar10")
        client.generate(model="sagan")
        waiting.difference_update(list(filter(has_data, waiting)))
        return not waiting

    flags = "--config.file=prometheus.yaml", f"--web.listen-address=127.0.0.1:{port}"
    with running("prometheus", *flags, cwd=tmp_path, stderr=subprocess.DEVNULL):
        wait_until(all_answered, seconds=60)
