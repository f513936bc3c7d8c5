"""Models and servers that the whole suite shares."""

import hypothesis
import pytest

from foveate import Client
from foveate.commands.demo import SOURCES
from foveate.launch import launch_server
from foveate_export.exporting.classifier import export_classifier
from foveate_export.exporting.generator import export_generator
from foveate_export.exporting.translator import export_translator
from foveate_export.importers import import_classifier, import_generator, import_translator
from foveate_runtime import EngineSettings, Translator
from tests import kept_bundles
from tests.checkpoints import save_marian
from tests.encoder_checkpoints import save_encoder

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where tests/devices runs its fp16 graphs")


@pytest.fixture(scope="session")
def models():
    return kept_bundles.folder()


@pytest.fixture(scope="session")
def marian_checkpoint(tmp_path_factory):
    return save_marian(tmp_path_factory.mktemp("marian"))


@pytest.fixture(scope="session")
def tiny_bundle(marian_checkpoint):
    """A random Marian: it writes nonsense, but quickly."""
    return kept_bundles.once("tiny", export_translator, import_translator, str(marian_checkpoint))


@pytest.fixture(scope="session")
def t5_bundle():
    source = "google-t5/t5-small", "en", "de"
    return kept_bundles.once("en-de", export_translator, import_translator, *source)


@pytest.fixture(scope="session")
def sentiment_bundle():
    source = SOURCES["sentiment"]
    return kept_bundles.once("sentiment", export_classifier, import_classifier, *source)


@pytest.fixture(scope="session")
def cifar10_bundle():
    return kept_bundles.once("cifar10", export_classifier, import_classifier, *SOURCES["cifar10"])


@pytest.fixture(scope="session")
def sagan_bundle():
    return kept_bundles.once("sagan", export_generator, import_generator, *SOURCES["sagan"])


@pytest.fixture(scope="session")
def tiny_vit_bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vit")
    export_classifier(import_classifier(str(save_encoder(folder / "a", "dinov2"))), folder / "b")
    return folder / "b"


@pytest.fixture
def tiny(tiny_bundle):
    with Translator(tiny_bundle, precision="fp32", settings=EngineSettings(workers=1)) as model:
        yield model


@pytest.fixture(scope="session")
def server(models, request, worker_id):
    names = ["t5", "tiny", "cifar10", "sagan", "sentiment"]
    for name in names[::-1] if worker_id == "gw1" else names:  # or one would wait for the other
        request.getfixturevalue(f"{name}_bundle")
    with launch_server(models) as launched:
        yield launched


@pytest.fixture
def client(server):
    with Client(server.address, timeout=120) as connected:
        yield connected
