import pytest

from foveate.cli import main
from foveate_export.recipes import built_in_recipes
from foveate_export.training.recipe_files import load_recipe
from tests.toy_language import RECIPE


@pytest.mark.parametrize("name", built_in_recipes())
def test_a_built_in_recipe_is_valid_and_says_where_its_data_is(name, tmp_path):
    with pytest.raises(SystemExit) as caught:
        main(["train", name, "--out", str(tmp_path)])
    assert f"give --data. {load_recipe(name).data.where}" in str(caught.value)


def test_the_rnn_recipes_differ_only_in_attention():
    plain = load_recipe("rnn-plain-multi30k", ["model.attention=additive"])
    assert plain == load_recipe("rnn-attention-multi30k")


def test_overrides_are_typed(tmp_path):
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbf" + RECIPE.replace("\n", "\r\n").encode())
    overrides = ["training.betas=[0.5, 0.9]", "model.positions=relative", "model.gated = true"]
    recipe = load_recipe(str(tmp_path / "mine.toml"), overrides)
    assert (recipe.training.betas, recipe.model.positions) == ((0.5, 0.9), "relative")
    assert recipe.model.gated is True


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "training.learnig_rate=1",
            "training.learnig_rate: unknown key; did you mean learning_rate",
        ),
        ("model.haeds=2", "model.haeds: unknown key; did you mean heads"),
        ("trainig.epochs=2", "trainig: unknown key; did you mean training"),
        ("training.epochs=many", "training.epochs: Input should be a valid integer"),
        ("model.heads=3", "width 128 is not divisible by 3 heads"),
        ("model.kind=lstm", "'transformer', 'rnn', 'pretrained'"),
        ("data.target=../x", "data.target: String should match"),
        ("epochs=2", "--set takes table.key=value"),
    ],
)
def test_a_mistake_is_named(override, message):
    with pytest.raises(ValueError, match=message):
        load_recipe("transformer-multi30k", [override])


def test_a_misspelt_recipe_gets_a_suggestion():
    with pytest.raises(ValueError, match="did you mean transformer-multi30k"):
        load_recipe("transformer-multi30")
