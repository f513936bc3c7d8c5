"""Each numbered folder holds runs and bundles as a release wrote them. Never rewrite one."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from foveate.cli import main
from foveate_runtime import GenerateOptions, Generator, Translator, load_model
from tests.pictures import decoded, encoded, ship


def each(file):
    samples = sorted(path.parent for path in Path(__file__).parent.glob(f"*/*/{file}"))
    return pytest.mark.parametrize("sample", samples, ids=lambda p: f"{p.parent.name}-{p.name}")


def answer(bundle, precision):
    with load_model(bundle, precision=precision) as model:
        if isinstance(model, Translator):
            return {"text": model.translate(["bas mit"])[0].text}
        if isinstance(model, Generator):
            [pixels] = decoded(model.generate(GenerateOptions(seed=0)))
            return {f"row {row}": float(pixels[row].mean()) / 255 for row in range(0, 32, 4)}
        content = "bas mit" if model.spec.input.kind == "text" else encoded(ship())
        return {each.label: each.probability for each in model.classify([content])[0].predictions}


def recorded(sample, precision):
    return pytest.approx(json.loads((sample / "answers.json").read_text())[precision], abs=0.01)


@each("answers.json")
def test_a_bundle_answers_as_it_did(sample):
    for precision in json.loads((sample / "answers.json").read_text()):
        assert answer(sample / "bundle", precision) == recorded(sample, precision)


@each("run")
def test_a_run_exports_to_the_same_answers(sample, tmp_path):
    main(["export", str(sample / "run"), "--out", str(tmp_path), "--no-int8", "--no-fp16"])
    assert answer(tmp_path, "fp32") == recorded(sample, "fp32")


@each("run")
def test_a_checkpoint_resumes(sample, tmp_path):
    run, [data] = shutil.copytree(sample / "run", tmp_path / "run"), sample.glob("data.*")
    before = torch.load(run / "checkpoint.pt")
    flags = f"--data={data}", f"--out={run}", "--resume", "--set=training.epochs=21"
    main(["train", str(sample / "recipe.toml"), *flags])
    after = torch.load(run / "checkpoint.pt")
    assert after["step"] == before["step"] // 20 * 21
    for name, points in before["history"].items():
        assert after["history"][name][: len(points)] == points
