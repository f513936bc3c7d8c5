import json
import os
import shutil
import subprocess
import sys

import pytest

from foveate_runtime import BundleError, Translator


@pytest.fixture
def moved(tiny_bundle, tmp_path):
    return shutil.copytree(tiny_bundle, tmp_path / "moved bündle")


def test_a_bundle_can_be_moved(tiny, moved):
    with Translator(moved, precision="fp32") as translator:
        assert (
            translator.translate(["Thank you."])[0].text == tiny.translate(["Thank you."])[0].text
        )


@pytest.mark.parametrize("name", ["fp32/weights.bin", "fp32/step.onnx", "target-tokenizer.json"])
def test_a_damaged_or_missing_file_is_named(moved, name):
    (moved / name).write_bytes((moved / name).read_bytes()[:-1])
    with pytest.raises(BundleError, match=f"{name} fails its checksum"):
        Translator(moved, precision="fp32")
    (moved / name).unlink()
    with pytest.raises(BundleError, match=f"{name} is missing"):
        Translator(moved, precision="fp32")


def test_a_running_model_survives_its_files_being_overwritten(moved):
    with Translator(moved, precision="fp32") as translator:
        [before] = translator.translate(["Thank you."])
        weights = moved / "fp32/weights.bin"
        weights.write_bytes(bytes(weights.stat().st_size))
        assert translator.translate(["Thank you."])[0].text == before.text


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({"format_version": 99}, "has format 99.*upgrade Foveate"),
        ({"format_version": 1}, "not a valid manifest"),
        ([], "not a valid manifest"),
    ],
)
def test_an_unreadable_manifest_is_explained(tmp_path, manifest, message):
    with pytest.raises(BundleError, match=r"has no manifest\.json"):
        Translator(tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(BundleError, match=message):
        Translator(tmp_path)


def test_the_runtime_loads_without_telemetry_torch_or_grpc():
    program = """
import os, sys

def at_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))

sys.addaudithook(at_import)
import foveate_runtime
print({"torch", "grpc"} & set(sys.modules))
"""
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output.split() == ["1", "set()"]
