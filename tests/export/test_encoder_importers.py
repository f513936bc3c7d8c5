import io
import json

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from foveate_export.exporting.classifier import export_classifier
from foveate_export.exporting.samples import built_in_images
from foveate_export.importers import import_classifier
from foveate_export.importers.encoders import NewTask
from foveate_runtime import Classifier
from foveate_runtime.images import read_picture
from foveate_runtime.text import tokenize
from tests.checkpoints import sentences
from tests.encoder_checkpoints import save_encoder
from tests.pictures import encoded

TEXTS = [*sentences("en")[:2], "Café, naïve?"]
NEW_TASK = NewTask(("a", "b"))


def windows(model, text):
    [window] = model.reader.split(tokenize(model.reader.tokenizer, [text])[0])
    return torch.tensor(window)[None].long(), torch.tensor([len(window)])


def picture():
    return Image.open(io.BytesIO(built_in_images(90).inputs[0])).crop((0, 0, 90, 60))


def their_pixels(checkpoint, image):
    settings = json.loads((checkpoint / "preprocessor_config.json").read_text())
    processor = getattr(transformers, f"{settings.pop('image_processor_type')}Pil")(**settings)
    return processor(image, return_tensors="pt").pixel_values


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
@torch.no_grad()
def test_text_logits_match_transformers(family, tmp_path):
    ours = import_classifier(str(save_encoder(tmp_path, family)))
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert ours.labels == ("low", "middle", "high")
    for text in TEXTS:
        tokens, lengths = windows(ours, text)
        assert tokens[0].tolist() == tokenizer(text, truncation=False).input_ids
        expected = theirs(tokens).logits
        torch.testing.assert_close(ours.network(tokens, lengths)[0], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ["vit", "dinov2"])
@torch.no_grad()
def test_image_logits_match_transformers(family, tmp_path):
    ours = import_classifier(str(save_encoder(tmp_path, family)))
    theirs = transformers.AutoModelForImageClassification.from_pretrained(tmp_path)
    pixels = torch.tensor(read_picture(encoded(picture()), ours.reader).pixels)[None]
    scaled = ours.network.scaling(pixels).permute(0, 3, 1, 2)
    assert (scaled - their_pixels(tmp_path, picture())).abs().max() < 0.02  # one level of 255
    torch.testing.assert_close(ours.network(pixels)[0], theirs(scaled).logits, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_the_published_dinov2_gives_the_features_of_transformers():
    network = import_classifier("facebook/dinov2-small", NEW_TASK._replace(image_size=56)).network
    pixels = torch.tensor(np.asarray(picture().resize((56, 56))))[None]
    theirs = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    expected = theirs(network.scaling(pixels).permute(0, 3, 1, 2)).pooler_output
    features, _ = network.encoder.features(*network.embed(pixels))
    torch.testing.assert_close(features, expected, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_an_old_checkpoint_without_a_head_can_be_fine_tuned_but_not_served(tmp_path):
    path = save_encoder(tmp_path, "bert", head=False) / "model.safetensors"
    expected = transformers.AutoModel.from_pretrained(tmp_path).embeddings.LayerNorm.bias.clone()
    weights = load_file(path)
    save_file({k.replace("Norm.bias", "Norm.beta"): v.clone() for k, v in weights.items()}, path)
    model = import_classifier(str(tmp_path), NEW_TASK)
    assert torch.equal(model.network.encoder.stack.embedding_norm.bias, expected)
    assert model.network(*windows(model, "Good."))[0].shape == (1, 2)
    with pytest.raises(ValueError, match="fine-tune-text"):
        import_classifier(str(tmp_path))


def test_a_regression_head_is_refused(tmp_path):
    with pytest.raises(ValueError, match="a number, not a class"):
        import_classifier(str(save_encoder(tmp_path, "bert", id2label={0: "score"})))


def test_a_multi_label_head_is_served_with_a_probability_for_each_label(tmp_path):
    checkpoint = save_encoder(tmp_path / "a", "roberta", problem_type="multi_label_classification")
    model = import_classifier(str(checkpoint))
    export_classifier(model, tmp_path / "bundle", reduced=())
    with Classifier(tmp_path / "bundle") as classifier, torch.no_grad():
        [result] = classifier.classify(TEXTS[:1])
        expected = model.network(*windows(model, TEXTS[0]))[0][0].sigmoid().tolist()
    served = {each.label: each.probability for each in result.predictions}
    assert served == pytest.approx(dict(zip(model.labels, expected, strict=True)), abs=1e-5)
