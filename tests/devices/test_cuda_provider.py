"""The pinned onnxruntime-gpu wheel where there is no GPU, and over stand-ins for NVIDIA's code."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from foveate import Client
from foveate.launch import launch_server
from foveate_runtime import Bundle, DeviceError, devices
from tests.devices import stand_in
from tests.devices.kinds import KINDS
from tests.helpers import metric, run_foveate

WHEEL = Path(__file__).parents[2] / "build/onnxruntime-gpu"  # `make test` unpacks it
PROVIDER = WHEEL / "onnxruntime/capi/libonnxruntime_providers_cuda.so"
HIDDEN = {"CUDA_VISIBLE_DEVICES": "-1"}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the wheel is for Linux")


@pytest.fixture
def gpu_wheel(tmp_path, monkeypatch):
    """Child processes import it, and see no GPU."""
    (tmp_path / "onnxruntime").symlink_to(WHEEL / "onnxruntime")
    for name, value in (HIDDEN | {"PYTHONPATH": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return stand_in.build(PROVIDER, tmp_path_factory.mktemp("libraries"))


@pytest.fixture
def on_stand_ins(gpu_wheel, libraries, monkeypatch):
    """Runs a program, in which `bundle` and `gpus` are defined. Returns what it prints."""
    monkeypatch.setenv("LD_PRELOAD", " ".join(map(str, libraries.iterdir())))

    def run(bundle, program):
        start = f"""
from foveate_runtime import Bundle, DeviceError, EngineSettings, devices
bundle, gpus = Bundle({str(bundle)!r}), devices.find_gpus()
"""
        return subprocess.check_output([sys.executable, "-c", start + program], text=True)

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_cuda_has_a_kernel_for_every_operator_and_type(bundle_of, kind, on_stand_ins):
    program = """
import json, onnx
from foveate_runtime.sessions import CPU_PROVIDER

strays, INT64 = [], onnx.TensorProto.INT64
for role, session in bundle.sessions("fp16", gpus[1]).items():
    graph = onnx.load(bundle.folder / f"fp16/{role}.onnx", load_external_data=False).graph
    types = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    computing = {node.name for node in graph.node if types.get(node.output[0]) != INT64}
    for part in session.get_provider_graph_assignment_info():
        if part.ep_name == CPU_PROVIDER:
            strays += [node.op_type for node in part.get_nodes() if node.name in computing]
print(json.dumps(strays))
"""
    assert json.loads(on_stand_ins(bundle_of(kind), program)) == []


@pytest.mark.parametrize(
    ("precision", "lacking"), [("fp32", "GroupQueryAttention"), ("int8", "MatMulIntegerToFloat")]
)
def test_a_graph_that_would_fall_back_is_refused(tiny_bundle, precision, lacking, on_stand_ins):
    program = f"""
try:
    bundle.sessions({precision!r}, gpus[0])
except DeviceError as error:
    print(error)
"""
    message = on_stand_ins(tiny_bundle, program)
    assert message.startswith("CUDA has no kernel for")
    assert lacking in message


def test_each_gpu_takes_a_worker_whose_caches_are_on_it(tiny_bundle, on_stand_ins):
    program = """
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.decoding.stepper import Stepper

limits = EngineSettings().limits(gpus)
graphs = Graphs(bundle.sessions("fp16", gpus[1]), bundle.manifest.model.decoder, gpus[1])
places = {read[:2] for _, read, _ in Stepper(graphs, 4).cache.tensors(1)}
print(limits.workers, limits.cache_mb, *places)
"""
    assert on_stand_ins(tiny_bundle, program) == "2 4096 ('cuda', 1)\n"


def test_a_gpu_that_computes_nonsense_serves_nothing(tiny_bundle, on_stand_ins):
    done = run_foveate("serve", tiny_bundle, "--port=0", "--metrics-port=0")
    assert (done.returncode, done.stdout) == (1, "")


def test_without_a_gpu_auto_serves_on_the_cpu_and_says_so(tiny_bundle, gpu_wheel, tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        launch_server(tiny_bundle, "--log-level=info", log=log) as server,
        Client(server.address) as client,
    ):
        assert client.translate("Thank you.", model="tiny").source_tokens
        assert client.list_models()[0].device == "cpu"
        assert metric(server.metrics_url, "foveate_model_info", device="cpu") == 1
    [loaded] = [json.loads(line) for line in (tmp_path / "log").open() if '"loaded"' in line]
    assert loaded["device"] == "cpu"
    assert "CUDA" in loaded["because"]


def test_without_a_gpu_cuda_is_refused(tiny_bundle, gpu_wheel):
    done = run_foveate("serve", tiny_bundle, "--device=cuda")
    assert done.returncode == 1
    causes = ("libraries are missing", "no NVIDIA driver", "no CUDA-capable device")
    assert any(cause in done.stderr.splitlines()[-1] for cause in causes)
    assert "Traceback" not in done.stderr


def test_both_wheels_at_once_are_refused_with_the_fix(tiny_bundle, tmp_path):
    [details] = WHEEL.glob("*.dist-info")
    for name in ("onnxruntime", "onnxruntime_gpu"):
        shutil.copytree(details, tmp_path / f"{name}-1.dist-info")
    done = run_foveate("serve", tiny_bundle, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 1
    assert "pip uninstall onnxruntime onnxruntime-gpu" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("change", "precision", "message"),
    [
        (lambda variants: None, "int8", "fp16 graphs only, not int8"),
        (lambda variants: variants.pop("fp16"), None, "export it again"),
        (lambda variants: variants["fp16"]["gate"].update(passed=False), None, "failed its gate"),
    ],
)
def test_a_bundle_that_does_not_suit_cuda(sagan_bundle, monkeypatch, change, precision, message):
    manifest = Bundle(sagan_bundle).manifest
    monkeypatch.setattr(devices, "find_gpus", lambda: [devices.Device("cuda")])
    assert devices.place(manifest, "auto", None)[:2] == ([("cuda", 0)], "fp16")
    change((fields := manifest.model_dump())["variants"])
    manifest = manifest.model_validate(fields)
    with pytest.raises(DeviceError, match=message):
        devices.place(manifest, "cuda", precision)
    placed = devices.place(manifest, "auto", precision)
    assert (placed.devices, placed.precision) == ([devices.CPU], "int8")
    assert message in placed.reason
