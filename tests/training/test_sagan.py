"""A small SAGAN on two classes of blobs, through training, export and inspection."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from foveate.cli import main
from foveate_export.attention.spatial import SpatialAttention
from foveate_export.exporting.generator import export_generator
from foveate_export.importers import import_generator
from foveate_export.inspection.spatial_maps import pixel_attention
from foveate_export.inspection.variety import diagnose_collapse, variety
from foveate_export.models.generation_model import GenerationModel
from foveate_export.models.sagan import Discriminator, Doubling, Generator, SaganConfig, as_levels
from foveate_export.training.recipe_files import load_recipe
from foveate_runtime import GenerateOptions, InvalidInput, load_model
from foveate_runtime.generating.frames import frames
from tests.pictures import decoded

COLOURS = {"blue": (30, 40, 220), "red": (220, 40, 30)}
SMALL = (
    "model.channels=4",
    "model.discriminator_channels=4",
    "model.latent_size=8",
    "training.batch_size=8",
    "training.mixed_precision_on_cpu=false",
    "training.learning_rate=0.01",
    "training.discriminator_rate=0.001",
)


@pytest.fixture(scope="module")
def blobs(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("blobs"), np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (folder / name).mkdir()
        for number in range(220):
            image = Image.new("RGB", (40, 32), colour)
            left, top = random.integers(4, 20, 2).tolist()
            image.paste("white", (left, top, left + 10, top + 10))
            image.save(folder / name / f"{number}.png")
    return folder


def train(data, out, *overrides, flags=(), recipe="sagan-cifar10"):
    settings = (f"--set={each}" for each in (*SMALL, *overrides))
    main(["train", recipe, f"--data={data}", f"--out={out}", *settings, *flags])
    return out


@pytest.fixture(scope="module")
def run(blobs, tmp_path_factory):
    return train(blobs, tmp_path_factory.mktemp("sagan"), "training.epochs=2")


def test_it_learns_to_draw_the_class_that_is_asked_for(run, tmp_path):
    main(["export", str(run), f"--out={tmp_path}"])
    with load_model(tmp_path) as generator:
        for label, sign in (("red", 1), ("BLUE", -1)):
            images = generator.generate(GenerateOptions(seed=1, count=8, label=label))
            red, _, blue = decoded(images).mean((1, 2)).T
            assert sign * (red - blue).mean() > 100


def test_a_run_has_grids_and_both_networks_curves(run):
    assert [Image.open(path).size for path in run.glob("samples-*.png")] == [(320, 320)] * 2
    history = torch.load(run / "checkpoint.pt")["history"]
    assert {"training/loss", "discriminator/loss", "validation/variety"} <= history.keys()
    assert history["training/rate"][-1][1] < history["training/rate"][0][1] / 10


def test_resuming_is_exact_for_both_networks(blobs, run, tmp_path):
    train(blobs, tmp_path, "training.epochs=2", flags=["--max-minutes=0"])
    train(blobs, tmp_path, "training.epochs=2", flags=["--resume"])
    resumed, whole = (torch.load(each / "checkpoint.pt") for each in (tmp_path, run))
    for pick in (lambda s: s["average"], lambda s: s["discriminator"]["network"]):
        torch.testing.assert_close(pick(resumed), pick(whole), rtol=0, atol=0)


def test_a_plain_folder_of_images_trains_a_generator_without_classes(blobs, tmp_path):
    data = shutil.copytree(blobs / "red", tmp_path / "photos")
    smaller = "model.image_size=40", "model.attention_after=[2]"
    train(data, tmp_path / "run", *smaller, flags=["--max-minutes=0"], recipe="sagan-reference")
    main(["export", str(tmp_path / "run"), f"--out={tmp_path / 'bundle'}", "--no-int8"])
    with load_model(tmp_path / "bundle") as generator:
        images = generator.generate(GenerateOptions(count=2))
        assert (decoded(images).shape, images[0].label) == ((2, 40, 40, 3), "")
        with pytest.raises(InvalidInput, match="has no classes"):
            generator.generate(GenerateOptions(label=0))


def test_the_reference_recipe_is_the_reference_configuration():
    recipe = load_recipe("sagan-reference")
    config = SaganConfig(**recipe.model.model_dump(exclude={"conditional"}), classes=0)
    with torch.device("meta"):
        networks = Generator(config), Discriminator(config)
    places = [
        [i for i, layer in enumerate(each.layers) if isinstance(layer, SpatialAttention)]
        for each in networks
    ]
    assert places == [[4, 9], [4]]  # each follows so many layers, and earlier attention
    assert (networks[0].output.in_channels, len(networks[1].layers), config.heads) == (64, 9, 4)
    settings = recipe.training
    assert settings.learning_rate == settings.discriminator_rate == 0.0002
    assert (settings.betas, settings.schedule, settings.weight_decay) == ((0.5, 0.999), "linear", 0)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.image_size=50", "must be 32, 40, "),
        ("model.image_size=256", "less than or equal to 128"),
        ("model.attention_after=[9]", "takes layers from 1 to 8"),
        ("model.chanels=8", "did you mean channels"),
    ],
)
def test_a_mistake_in_the_recipe_is_named(override, message):
    with pytest.raises(ValueError, match=message):
        load_recipe("sagan-cifar10", [override])


def test_doubling_is_repetition_then_convolution():
    torch.manual_seed(0)
    layer, features = Doubling(3, 5), torch.randn(2, 3, 4, 4)
    expected = functional.conv2d(
        functional.interpolate(features, scale_factor=2), layer.weight, padding=1
    )
    torch.testing.assert_close(layer(features), expected)


def test_trained_weights_have_a_spectral_norm_of_about_one(run):
    layers = import_generator(str(run)).network.modules()
    weights = [each.weight for each in layers if isinstance(each, nn.Conv2d | nn.Linear)]
    norms = [torch.linalg.matrix_norm(each.detach().flatten(1), 2).item() for each in weights]
    assert norms == pytest.approx([1] * 11, abs=0.1)


def test_the_bundle_follows_pytorch_with_every_gate_open(tmp_path):
    torch.manual_seed(0)
    config = SaganConfig(
        image_size=48, channels=4, latent_size=8, attention_after=(1, 4), classes=3
    )
    model = GenerationModel(Generator(config), "random", ("a", "b", "c"))
    options = GenerateOptions(seed=3, count=6)
    latents, classes, _ = map(np.array, zip(*frames(model.spec, options), strict=True))
    inputs = torch.tensor(latents), torch.tensor(classes[:, 0])
    with torch.no_grad():
        for name, parameter in model.network.named_parameters():
            if "table" in name or "bias" in name:
                parameter += 0.3 * torch.randn_like(parameter)
        for _ in range(30):  # gives it batch statistics
            model.network(*inputs)
        closed = as_levels(model.network.eval()(*inputs)).byte().numpy()
        for layer in model.network.layers:
            if isinstance(layer, SpatialAttention):
                layer.gate += 2
        expected = as_levels(model.network(*inputs)).byte().numpy()
    export_generator(model, tmp_path, reduced=())
    with load_model(tmp_path) as generator:
        served = decoded(generator.generate(options))
    assert np.abs(served - expected).max() <= 1
    assert np.abs(served - closed).mean() > 5
    assert b"BatchNormalization" not in (tmp_path / "fp32/generator.onnx").read_bytes()


def test_only_a_generator_that_repeats_itself_is_diagnosed():
    torch.manual_seed(0)
    real, fresh = functional.interpolate(torch.randn(400, 3, 4, 4), size=32).chunk(2)
    repeats = fresh[:10].repeat(20, 1, 1, 1) + 0.3 * torch.randn(200, 3, 32, 32)
    assert diagnose_collapse(variety(fresh, real)) == []
    [diagnosis] = diagnose_collapse(variety(repeats, real))
    assert "mode collapse" in str(diagnosis)


def test_inspect_draws_where_a_pixel_attends(run, tmp_path):
    model, options = import_generator(str(run)), GenerateOptions(seed=2, label="red")
    maps = {p: pixel_attention(model, options, p).maps[0] for p in ((8, 30), (11, 28), (30, 8))}
    torch.testing.assert_close(maps[8, 30].sum((1, 2)), torch.ones(4))
    assert torch.equal(maps[8, 30], maps[11, 28])  # one place of the 8 x 8 map
    assert not torch.equal(maps[8, 30], maps[30, 8])
    main(["inspect", str(run), "--pixel=8,30", "--class=red", f"--out={tmp_path / 'map.png'}"])
    assert Image.open(tmp_path / "map.png").width > 1000
    with pytest.raises(SystemExit, match="from 0 to 31"):
        main(["inspect", str(run), "--pixel=32,0"])
