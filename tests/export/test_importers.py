import json
import shutil

import pytest
import sentencepiece
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from foveate_export.importers import import_translator
from tests.checkpoints import save_marian, save_t5, sentences


@pytest.fixture
def marian_copy(marian_checkpoint, tmp_path):
    return shutil.copytree(marian_checkpoint, tmp_path / "copy")


@pytest.fixture(scope="module")
def marian_tokenizers(marian_checkpoint):
    ours = import_translator(str(marian_checkpoint)).source_tokenizer
    return ours, AutoTokenizer.from_pretrained(marian_checkpoint)


def assert_logits_match(checkpoint, ours, columns=slice(None)):
    theirs = AutoModelForSeq2SeqLM.from_pretrained(checkpoint).eval()
    torch.manual_seed(0)
    source, target = torch.randint(100, (2, 140)), torch.randint(100, (2, 9))
    lengths = torch.tensor([140, 6])
    with torch.no_grad():
        expected = theirs(source, torch.arange(140) < lengths[:, None], target).logits
        actual = ours.network(source, lengths, target)
    torch.testing.assert_close(actual[..., columns], expected[..., columns], atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_published_t5_matches_transformers(name):
    ours = import_translator(name, "en", "de")
    assert_logits_match(name, ours)
    text = "The café's 3 owners left."
    ids = [*ours.source_prefix, *ours.source_tokenizer.encode(text).ids]
    assert ids == AutoTokenizer.from_pretrained(name).encode(f"translate English to German: {text}")


@pytest.mark.parametrize(
    "settings", [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}]
)
def test_a_saved_t5_matches_transformers(tmp_path, settings):
    ours = import_translator(str(save_t5(tmp_path, **settings)), "en", "de", prompt="")
    assert_logits_match(tmp_path, ours)
    oracle = sentencepiece.SentencePieceProcessor(str(tmp_path / "spiece.model"))
    for line in sentences("en"):
        assert ours.source_tokenizer.encode(line).ids == oracle.encode(line)


def test_a_saved_truncation_setting_does_not_cut_texts(tmp_path):
    tokenizer = import_translator(str(save_t5(tmp_path)), "en", "de", "").source_tokenizer
    tokenizer.enable_truncation(4)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    tokenizer = import_translator(str(tmp_path), "en", "de", "").source_tokenizer
    assert len(tokenizer.encode("a " * 50).ids) >= 50


@pytest.mark.parametrize("separate_vocabs", [False, True])
def test_marian_matches_transformers(tmp_path, separate_vocabs):
    ours = import_translator(str(save_marian(tmp_path, separate_vocabs=separate_vocabs)))
    assert (ours.source_language, ours.target_language) == ("en", "de")
    assert_logits_match(tmp_path, ours, columns=slice(-1))  # all but the pad token
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    for line in sentences("de"):
        assert ours.target_tokenizer.decode(tokenizer(text_target=line).input_ids) == line


@given(
    st.lists(
        st.sampled_from(" ".join(sentences("en")).split() + list("ßä \t\u00a0ﬁ小")), max_size=12
    ).map(" ".join)
)
def test_marian_tokenizes_as_transformers_does(marian_tokenizers, text):
    ours, theirs = marian_tokenizers
    assert ours.encode(text).ids == theirs.encode(text, add_special_tokens=False)


def test_a_multilingual_marian_is_told_its_target(tmp_path):
    save_marian(tmp_path, extra_pieces=[">>deu<<", ">>nld<<"])
    ids = json.loads((tmp_path / "vocab.json").read_text())
    assert import_translator(str(tmp_path), target="nld").source_prefix == (ids[">>nld<<"],)
    with pytest.raises(ValueError, match="one of deu, nld, not fr"):
        import_translator(str(tmp_path), target="fr")


@pytest.mark.parametrize("layout", ["pickle", "shards"])
def test_other_weight_layouts_load(marian_checkpoint, marian_copy, layout):
    (marian_copy / "model.safetensors").unlink()
    model = AutoModelForSeq2SeqLM.from_pretrained(marian_checkpoint)
    if layout == "pickle":
        torch.save(model.state_dict(), marian_copy / "pytorch_model.bin")
    else:
        model.save_pretrained(marian_copy, max_shard_size="50KB")
    assert_logits_match(marian_checkpoint, import_translator(str(marian_copy)), slice(-1))


def test_a_pickle_of_more_than_tensors_is_refused(marian_copy):
    (marian_copy / "model.safetensors").unlink()
    torch.save({"weight": marian_copy}, marian_copy / "pytorch_model.bin")
    with pytest.raises(ValueError, match="holds more than tensors"):
        import_translator(str(marian_copy))


def test_every_faulty_weight_is_named_at_once(marian_copy):
    weights = load_file(marian_copy / "model.safetensors")
    del weights["model.decoder.layers.1.fc1.bias"]
    weights["model.encoder.layers.0.fc2.weight"] = torch.zeros(3, 3)
    save_file(weights, marian_copy / "model.safetensors")
    with pytest.raises(ValueError, match=r"(?s)fc2.weight is \[3, 3\].*1.fc1.bias is missing"):
        import_translator(str(marian_copy))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (None, "has no config.json"),
        ("{", "is not valid JSON"),
        ('{"model_type": "gpt2"}', "type 'gpt2'; Foveate imports .*marian, .*t5"),
        ('{"model_type": "marian"}', "has no tokenizer_config.json"),
    ],
)
def test_a_folder_that_is_no_translator_is_explained(tmp_path, config, message):
    if config:
        (tmp_path / "config.json").write_text(config)
    with pytest.raises(ValueError, match=message):
        import_translator(str(tmp_path))


@pytest.mark.parametrize(
    ("languages", "message"),
    [((), "needs --source and --target.*en to de, en to fr"), (("de", "en"), "needs a --prompt")],
)
def test_t5_needs_a_direction_that_it_knows(languages, message):
    with pytest.raises(ValueError, match=message):
        import_translator("google-t5/t5-small", *languages)
