import pytest

from foveate.cli import main
from tests.toy_language import RECIPE, toy_pairs, write_pairs

RNN = '[model]\nkind = "rnn"\nwidth = 48\nembedding_width = 32\nmax_length = 140\n\n'


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A folder with the toy language's data, and a recipe for each kind of model."""
    folder = tmp_path_factory.mktemp("toy")
    write_pairs(folder / "pairs.tsv", toy_pairs(3000))
    write_pairs(folder / "few.tsv", toy_pairs(200))
    (folder / "transformer.toml").write_text(RECIPE)
    data, training = RECIPE.partition("[model]")[0], "".join(RECIPE.partition("[training]")[1:])
    (folder / "rnn.toml").write_text(data + RNN + training)
    return folder


@pytest.fixture(scope="session")
def train_arguments(toy):
    def arguments(out, *overrides, recipe="transformer", data="pairs"):
        files = [toy / f"{recipe}.toml", "--data", toy / f"{data}.tsv", "--out", out]
        return ["train", *map(str, files), *(f"--set={override}" for override in overrides)]

    return arguments


@pytest.fixture(scope="session")
def transformer_run(train_arguments, tmp_path_factory):
    out = tmp_path_factory.mktemp("transformer")
    main(train_arguments(out))
    return out


@pytest.fixture(scope="session")
def rnn_run(train_arguments, tmp_path_factory):
    out = tmp_path_factory.mktemp("rnn")
    main(train_arguments(out, recipe="rnn"))
    return out
