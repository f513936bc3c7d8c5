"""A small bundle of every architecture, made without the network."""

import dataclasses
import functools

import pytest
import torch

from foveate_export.exporting.classifier import export_classifier
from foveate_export.exporting.translator import export_translator
from foveate_export.importers import import_classifier, import_translator
from foveate_export.models.rnn import RnnConfig, RnnTranslator
from foveate_export.models.text_rnn import TextRnn, TextRnnConfig
from foveate_export.models.text_transformer import TextTransformer
from tests.checkpoints import save_t5
from tests.devices.kinds import KINDS, PATTERNS, overflowing
from tests.encoder_checkpoints import save_encoder

SHARED = {"marian": "tiny", "vit": "tiny_vit", "cnn": "cifar10", "sagan": "sagan"}


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("device")


@pytest.fixture(scope="session")
def t5(tmp_path_factory):
    folder = save_t5(tmp_path_factory.mktemp("t5"), feed_forward_proj="gated-gelu")
    return lambda: import_translator(str(folder), "en", "de", prompt="")


@pytest.fixture(scope="session")
def exported(t5, tmp_path_factory):
    """By kind. Each is exported when it is first wanted."""

    def translator(kind):
        model = t5()
        if kind == "rnn":
            sizes = {"width": 32, "embedding_width": 16, "max_length": 140}
            config = RnnConfig(vocabulary=model.network.config.source_vocabulary, **sizes)
            return dataclasses.replace(model, network=RnnTranslator(config))
        return overflowing(model)

    def classifier(kind, folder):
        model = import_classifier(str(save_encoder(folder, "bert")))
        config = model.network.config
        if kind == "text-rnn":
            network = TextRnn(TextRnnConfig(vocabulary=config.vocabulary, classes=3, width=32))
        elif kind in PATTERNS:
            stack = config.stack.model_copy(update={"attention": kind, "layers": 1, "window": 4})
            network = TextTransformer(
                config.model_copy(update={"stack": stack, "pooling": "attention"})
            )
        return model if kind == "bert" else dataclasses.replace(model, network=network)

    @functools.cache
    def export(kind):
        folder = tmp_path_factory.mktemp(kind)
        torch.manual_seed(0)
        if KINDS[kind] == "translation":
            export_translator(translator(kind), folder / "bundle", reduced=["fp16"])
        else:
            export_classifier(classifier(kind, folder / "a"), folder / "bundle", reduced=["fp16"])
        return folder / "bundle"

    return export


@pytest.fixture
def bundle_of(request, exported):
    return lambda kind: (
        request.getfixturevalue(f"{SHARED[kind]}_bundle") if kind in SHARED else exported(kind)
    )
