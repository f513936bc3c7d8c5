from PIL import Image

from tests.helpers import run_foveate


def test_the_demo_prints_real_answers(
    models, t5_bundle, sentiment_bundle, cifar10_bundle, sagan_bundle, tmp_path
):
    done = run_foveate("demo", "--models", models, "--once", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "-> Das Wetter ist heute" in done.stdout
    assert "-> POSITIVE" in done.stdout
    assert "-> ship" in done.stdout
    assert Image.open(models / "sagan.png").size == (256, 256)
