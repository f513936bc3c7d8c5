"""`foveate train`, and its runs through export and the runtime."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from foveate.cli import main
from foveate.launch import FOVEATE
from foveate_export.importers import import_translator
from foveate_export.training.optimizers import learning_rate
from foveate_export.training.settings import TrainingSettings
from foveate_export.training.trainer import Trainer
from foveate_runtime import EngineSettings, TranslateOptions, Translator
from tests.checkpoints import sentences
from tests.helpers import wait_until
from tests.toy_language import toy_pairs, write_pairs


def checkpoint(run):
    return torch.load(run / "checkpoint.pt", weights_only=True)


def assert_same_run(one, other, **tolerances):
    exact = {"rtol": 0, "atol": 0} | tolerances
    for part in ("network", "average"):
        torch.testing.assert_close(checkpoint(one)[part], checkpoint(other)[part], **exact)


def assert_batch_mates_change_nothing(bundle, texts):
    options = TranslateOptions(beam_size=3, n_best=3)
    for precision in ("fp32", "int8"):
        with Translator(bundle, precision=precision, settings=EngineSettings(workers=1)) as model:
            together = model.translate(texts, options)
            alone = [model.translate([text], options)[0] for text in texts]
        assert [(t.text, t.score, t.alternatives) for t in together] == [
            (t.text, t.score, t.alternatives) for t in alone
        ]


@pytest.mark.parametrize("kind", ["transformer", "rnn"])
def test_a_run_exports_and_translates_what_it_never_saw(kind, train_arguments, tmp_path):
    run, bundle = tmp_path / "run", tmp_path / "bundle"
    main(train_arguments(run, "training.epochs=10", recipe=kind))
    main(["export", str(run), "--out", str(bundle)])
    sources, references = zip(*toy_pairs(50, seed=1), strict=True)
    with Translator(bundle) as translator:
        results = translator.translate(sources, TranslateOptions(beam_size=2))
    assert sum(r.text == text for r, text in zip(results, references, strict=True)) >= 45
    assert_batch_mates_change_nothing(bundle, sources[:20])


@pytest.mark.parametrize(
    ("recipe", "overrides"),
    [
        ("rnn", ["model.attention=none"]),
        ("transformer", ["model.attention=window", "model.window=2", "model.positions=relative"]),
        ("transformer", ["model.attention=strided", "model.stride=2"]),
        ("transformer", ["model.attention=global_local", "model.window=2"]),
        ("transformer", ["model.attention=linear", "model.positions=learned"]),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_each_mechanism_trains_exports_and_serves(train_arguments, tmp_path, recipe, overrides):
    main(train_arguments(tmp_path / "run", "training.epochs=1", *overrides, recipe=recipe))
    [(_, first), *_, (_, last)] = checkpoint(tmp_path / "run")["history"]["training/loss"]
    assert last < first
    main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "bundle")])
    assert_batch_mates_change_nothing(tmp_path / "bundle", [s for s, _ in toy_pairs(8, (1, 12))])


def test_a_run_has_its_logs_and_curves(transformer_run):
    events = EventAccumulator(str(transformer_run / "tensorboard")).Reload()
    logged = [event.value for event in events.Scalars("validation/accuracy")]
    history = checkpoint(transformer_run)["history"]["validation/accuracy"]
    assert logged == pytest.approx([value for _, value in history])
    assert len(logged) == 6
    assert (transformer_run / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_killed_mid_epoch_resumes_to_the_same_weights(train_arguments, tmp_path):
    overrides = ("training.epochs=2", "training.checkpoint_steps=7")
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    main(train_arguments(whole, *overrides))
    with subprocess.Popen([*FOVEATE, *train_arguments(killed, *overrides)]) as process:
        wait_until((killed / "checkpoint.pt").exists, seconds=120)
        process.kill()
    assert checkpoint(killed)["step"] % (checkpoint(whole)["step"] // 2) != 0

    main([*train_arguments(killed, *overrides), "--resume"])

    assert_same_run(killed, whole)
    assert checkpoint(killed)["history"] == checkpoint(whole)["history"]
    weights = (load_file(run / "model.safetensors") for run in (killed, whole))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_max_minutes_leaves_a_usable_run_that_resumes(train_arguments, tmp_path, capsys):
    main(train_arguments(tmp_path / "whole", data="few"))
    arguments = train_arguments(tmp_path / "cut", data="few")
    main([*arguments, "--max-minutes=0"])
    assert "Stopped at step 1 of" in capsys.readouterr().out
    saved = import_translator(str(tmp_path / "cut")).network.output.weight
    assert torch.equal(saved, checkpoint(tmp_path / "cut")["average"]["module.output.weight"])
    main([*arguments, "--resume"])
    assert_same_run(tmp_path / "cut", tmp_path / "whole")


def test_two_processes_train_as_one_does(train_arguments, tmp_path):
    def arguments(name):
        overrides = ("model.dropout=0", "training.epochs=1", "training.optimizer=adamw")
        return train_arguments(tmp_path / name, *overrides, "training.learning_rate=0.005")

    main(arguments("one"))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run(
        [*torchrun, *loopback, "-m", "foveate", *arguments("two")],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=240,
    )
    one, two = (dict(checkpoint(tmp_path / n)["history"]["training/loss"]) for n in ("one", "two"))
    assert two == pytest.approx(one, rel=1e-3)
    assert two[max(two)] < 0.8 * two[min(two)]


@pytest.mark.parametrize("recipe", ["transformer", "rnn"])
def test_bfloat16_autocast_trains(train_arguments, tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(Trainer, "_uses_bfloat16", lambda _: True)  # on the CPU, for want of CUDA
    main(train_arguments(tmp_path, recipe=recipe, data="few"))
    [(_, first), *_, (_, last)] = checkpoint(tmp_path)["history"]["validation/loss"]
    assert last < first


def test_fine_tuning_starts_from_the_checkpoint_and_improves_on_it(marian_checkpoint, tmp_path):
    for name in ("train", "valid"):
        write_pairs(tmp_path / f"{name}.tsv", zip(sentences("en"), sentences("de"), strict=False))
    overrides = [f"model.checkpoint='{marian_checkpoint}'", "training.warmup_steps=0"]
    overrides += ["training.learning_rate=0.002", "training.epochs=4"]
    out = tmp_path / "run"
    main(
        [
            "train",
            "fine-tune-translation",
            f"--data={tmp_path}",
            f"--out={out}",
            *(f"--set={o}" for o in overrides),
        ]
    )

    losses = [loss for _, loss in checkpoint(out)["history"]["validation/loss"]]
    assert losses == sorted(losses, reverse=True)
    before, after = (import_translator(str(path)) for path in (marian_checkpoint, out))
    assert 0 < (after.network.output.weight - before.network.output.weight).abs().max() < 0.02
    assert after.codec.encode(["Thank you."]) == before.codec.encode(["Thank you."])


def test_a_run_is_never_overwritten_or_resumed_differently(
    train_arguments, transformer_run, tmp_path
):
    run = shutil.copytree(transformer_run, tmp_path / "run")
    for arguments, message in (
        (train_arguments(run), "holds a run; add --resume"),
        (train_arguments(tmp_path), "is not empty"),
        (
            [*train_arguments(run, "model.width=64"), "--resume"],
            "model.width was 32, and is now 64",
        ),
        ([*train_arguments(run, data="few"), "--resume"], "data.fingerprint was"),
    ):
        with pytest.raises(SystemExit, match=message):
            main(arguments)
    assert_same_run(run, transformer_run)


def test_divergence_stops_with_advice(train_arguments, tmp_path):
    with pytest.raises(SystemExit, match=r"diverged at step \d+; lower training\.learning_rate"):
        main(train_arguments(tmp_path, "training.learning_rate=1e30", data="few"))


@pytest.mark.parametrize(
    ("schedule", "halfway"),
    [("linear", 0.5), ("cosine", 0.5), ("inverse_sqrt", (10 / 61) ** 0.5), ("constant", 1)],
)
def test_schedules(schedule, halfway):
    settings = TrainingSettings(schedule=schedule, learning_rate=1, warmup_steps=10)
    rates = [learning_rate(settings, step, 110) for step in (0, 9, 60)]
    assert rates == pytest.approx([0.1, 1, halfway])
