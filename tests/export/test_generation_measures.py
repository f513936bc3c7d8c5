import re

import numpy as np
import pytest
import torch

from foveate.cli import main
from foveate_export.evaluation.generation import compare, frechet_distance
from foveate_runtime import GenerateOptions, load_model


def test_the_frechet_distance_of_a_scaled_and_shifted_set_is_its_closed_form():
    torch.manual_seed(0)
    points = torch.randn(500, 6).double() @ torch.randn(6, 6).double()
    points -= points.mean(0)
    spread = np.cov(points.numpy().T).trace()
    assert frechet_distance(3 * points + 2, points) == pytest.approx(
        6 * 2**2 + (3 - 1) ** 2 * spread
    )


def test_precision_and_recall_tell_a_missing_mode_from_an_invented_one():
    torch.manual_seed(0)
    one_mode = torch.randn(1500, 2)
    two_modes = torch.randn(1500, 2) + 100 * (torch.arange(1500) % 2)[:, None]
    assert compare(one_mode, two_modes)[1:] == pytest.approx((1, 0.5), abs=0.04)
    assert compare(two_modes, one_mode)[1:] == pytest.approx((0.5, 1), abs=0.04)


def test_evaluate_sets_a_generator_beside_real_and_untrained(
    sagan_bundle, cifar10_bundle, tmp_path, capsys
):
    with load_model(sagan_bundle) as generator:  # its own images stand in for real ones
        for number, image in enumerate(generator.stream(GenerateOptions(seed=9, count=48))):
            (tmp_path / f"{number}.png").write_bytes(image.png)
    main(["evaluate", str(sagan_bundle), f"--data={tmp_path}", f"--classifier={cifar10_bundle}"])
    report = capsys.readouterr().out
    generated, real, untrained = map(float, re.findall(r"^[a-z, ]+ (\d+\.\d) ", report, re.M))
    assert generated == pytest.approx(real, rel=0.3)
    assert untrained > 1.5 * real
    assert re.search(r"24 images in each set.*\n.*requested class in \d+\.\d%", report)
