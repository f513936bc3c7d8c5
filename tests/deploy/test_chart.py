"""The chart against a real API server, and its command against the image's own install steps."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from foveate import TLS, Client
from foveate.launch import READY
from tests.deploy.programs import CHART, ROOT, free_ports, run, running
from tests.helpers import health, issue_certificates, wait_until

pytestmark = pytest.mark.deploy

EXPORTS = {"en-de": ["google-t5/t5-small", "--source", "en", "--target", "de"]}
EVERYTHING = {
    "models": {"claim": "models", "exports": EXPORTS},
    "settings": {"max-work": 1_000_000},
    "tls": {"secret": "certificates", "mutual": True},
    "tokenSecret": "token",
    "autoscaling": {"enabled": True},
    "monitoring": {"dashboard": True},
    "loadTest": {"enabled": True},
}


def render(values, *files):
    flags = [f"--values={CHART / name}" for name in files]
    text = run("helm", "template", "test", CHART, *flags, "--values=-", stdin=json.dumps(values))
    return [each for each in yaml.safe_load_all(text.stdout) if each]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, (etcd, peer, api) = tmp_path_factory.mktemp("cluster"), free_ports(3)
    issue_certificates(folder)
    (folder / "tokens.csv").write_text("secret,admin,1,system:masters\n")
    store = f"http://127.0.0.1:{etcd}"
    quiet = {"cwd": folder, "stderr": subprocess.DEVNULL}

    def call(*arguments, **settings):
        flags = f"--server=https://localhost:{api}", "--token=secret", f"--cache-dir={folder}"
        trust = f"--certificate-authority={folder / 'ca.crt'}", f"--kubeconfig={os.devnull}"
        return run("kubectl", *flags, *trust, "--namespace=strict", *arguments, **settings)

    with (
        running(
            "etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
            **quiet,
        ),
        running(
            "kube-apiserver",
            f"--etcd-servers={store}",
            f"--secure-port={api}",
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--token-auth-file=tokens.csv"),
            *("--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"),
            *("--service-account-key-file=tls.key", "--service-account-signing-key-file=tls.key"),
            *(
                "--service-account-issuer=https://localhost",
                "--service-cluster-ip-range=10.0.0.0/24",
            ),
            **quiet,
        ),
    ):
        wait_until(lambda: not call("get", "--raw=/readyz", check=False).returncode, seconds=120)
        call("create", "namespace", "strict")
        call("create", "serviceaccount", "default")
        call("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")
        yield lambda objects, **settings: call(
            "create", "--dry-run=server", "-f", "-", stdin=yaml.safe_dump_all(objects), **settings
        )


def pods(objects):
    """The level is enforced on pods, and no controller runs here to make them."""
    specs = [
        each["spec"]["template"]["spec"] for each in objects if "template" in each.get("spec", {})
    ]
    return [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": s} for s in specs
    ]


@pytest.mark.parametrize("files", [(), ("values-gpu.yaml",)], ids=["cpu", "gpu"])
@pytest.mark.parametrize(
    "values", [{"models": {"exports": EXPORTS}}, EVERYTHING], ids=["least", "all"]
)
def test_the_api_server_accepts_the_chart_at_the_restricted_level(kubectl, values, files):
    objects = render(values, *files)
    assert kubectl(objects + pods(objects)).stdout.count("created") == len(objects + pods(objects))
    assert ("nvidia.com/gpu" in str(objects)) == bool(files)


def test_that_level_is_really_enforced(kubectl):
    [pod] = pods(render({"models": {"claim": "models"}}))
    del pod["spec"]["securityContext"]
    assert "violates PodSecurity" in kubectl([pod], check=False).stderr


def test_the_operators_objects_point_at_the_service_and_hold_the_alerts():
    monitoring = {"serviceMonitor": True, "alerts": True}
    by_kind = {e["kind"]: e for e in render({"models": {"claim": "a"}, "monitoring": monitoring})}
    monitor, service = by_kind["ServiceMonitor"]["spec"], by_kind["Service"]
    assert monitor["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert monitor["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]
    assert by_kind["PrometheusRule"]["spec"] == yaml.safe_load(
        (CHART / "files/alerts.yaml").read_text()
    )


def test_the_images_install_steps_run_the_charts_commands(tiny_bundle, tmp_path):
    def moved(text):
        return re.sub(r"(?<![\w/])/(?=opt/|src|models|tls/)", f"{tmp_path}/", text)

    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (tmp_path / "src").mkdir(exist_ok=True)
        (shutil.copytree if name.endswith("/") else shutil.copy)(
            ROOT / name, tmp_path / "src" / name
        )
    for step in re.findall(r"^RUN (.*)", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)[
        :2
    ]:
        run("sh", "-c", re.sub("^python", sys.executable, moved(step)))
    programs = tmp_path / "opt/foveate/bin"
    assert "torch" not in run(programs / "pip", "list").stdout

    shutil.copytree(tiny_bundle, tmp_path / "models/en-de/1")
    issue_certificates(tmp_path / "tls")
    commands = {
        container["args"][0]: list(map(moved, container["args"]))
        for pod in pods(render(EVERYTHING | {"drainSeconds": 0}))
        for container in pod["spec"]["containers"]
    }
    loopback = "--host=127.0.0.1", "--port=0", "--metrics-port=0", "--health-port=0"
    settings = {"env": {"FOVEATE_TOKEN": "secret"}, "cwd": tmp_path}
    serve = programs / "foveate", *commands["serve"], *loopback, "--log-level=warning"
    with running(*serve, stdout=subprocess.PIPE, text=True, **settings) as process:
        address, _, probes = READY.match(process.stdout.readline()).groups()
        assert health(probes) == health(probes, "liveness") == "SERVING"
        tls = TLS(*(tmp_path / "tls" / name for name in ("ca.crt", "tls.crt", "tls.key")))
        with Client(address, tls=tls, token="secret") as client:
            assert client.list_models()[0].version == "1"
        brief = f"--server={address}", "--seconds=1", "--warmup=0"
        assert (
            "32 callers" in run(programs / "foveate", *commands["load"], *brief, **settings).stdout
        )
        process.terminate()
        assert process.wait(30) == 0
