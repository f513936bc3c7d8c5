"""How far a set of images is from real ones, in the space of DINOv2's features."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from foveate_export.data.labels import match_labels
from foveate_export.evaluation.classification import Confusion
from foveate_export.evaluation.running import classify_inputs
from foveate_export.importers import import_classifier
from foveate_export.importers.encoders import NewTask
from foveate_export.models.generation_model import Description
from foveate_export.models.sagan import Generator, as_levels
from foveate_export.models.storage import DESCRIPTION_FILE
from foveate_export.models.vision_transformer import VisionTransformer
from foveate_runtime import Bundle, Classifier, ClassifyOptions, GeneratedImage
from foveate_runtime.images import as_png, read_picture
from foveate_runtime.manifest import ImageSpec

ENCODER = "facebook/dinov2-small"
ENCODER_SIZE = 112  # a quarter of the work of its usual 224, and ample for 128 pixels or fewer
NEIGHBOURS = 3
BATCH = 16


class Comparison(NamedTuple):
    distance: float
    precision: float  # the share of the images that lie among real ones
    recall: float  # the share of real ones that lie among the images


class FeatureExtractor:
    def __init__(self) -> None:
        model = import_classifier(ENCODER, NewTask(("unused",), ENCODER_SIZE))
        assert isinstance(model.network, VisionTransformer)
        assert isinstance(model.reader, ImageSpec)
        self._network, self._spec = model.network, model.reader

    @torch.inference_mode()
    def __call__(self, files: Iterable[bytes]) -> Tensor:
        """[images, width]: the class token after the last layer"""
        pixels = (
            read_picture(f, self._spec).pixels for f in tqdm(files, disable=None, leave=False)
        )
        network, features = self._network, []
        while batch := list(islice(pixels, BATCH)):
            features.append(
                network.encoder.features(*network.embed(torch.tensor(np.stack(batch))))[0]
            )
        return torch.cat(features)


def compare(features: Tensor, real: Tensor) -> Comparison:
    return Comparison(
        frechet_distance(features, real), covered(features, real), covered(real, features)
    )


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Between the Gaussians that fit two sets of features (Heusel et al. 2017)."""
    first, second = first.double(), second.double()
    one, other = first.T.cov(), second.T.cov()
    shared = torch.linalg.eigvals(one @ other).sqrt().real.sum()  # the trace of its square root
    offset = (first.mean(0) - second.mean(0)).square().sum()
    return float(offset + one.trace() + other.trace() - 2 * shared)


def covered(points: Tensor, others: Tensor) -> float:
    """The share of `points` within some other's reach of its neighbours (Kynkäänniemi 2019)."""
    # In parts, so that memory does not grow with the square of the count.
    distances = (torch.cdist(part, others) for part in torch.split(others, 1024))
    reach = torch.cat([each.kthvalue(NEIGHBOURS + 1).values for each in distances])
    inside = [(torch.cdist(part, others) <= reach).any(1) for part in torch.split(points, 1024)]
    return float(torch.cat(inside).double().mean())


def recognised(images: Sequence[GeneratedImage], bundle: Path) -> float:
    """The share in which a classifier finds the class that was asked for."""
    if not images[0].label:
        raise ValueError("--classifier needs a generator that has classes")
    with Classifier(bundle) as classifier:
        labels = classifier.spec.labels
        asked = [labels[i] for i in match_labels([each.label for each in images], labels)]
        files = [each.png for each in images]
        results = classify_inputs(classifier, files, "image {}".format, ClassifyOptions(top_k=1))
    return Confusion(asked, [result.label for result in results]).accuracy


@torch.no_grad()
def untrained_images(bundle: Bundle, count: int) -> list[bytes]:
    config = Description.model_validate_json(bundle.file(DESCRIPTION_FILE).read_bytes()).network
    torch.manual_seed(0)
    network = Generator(config).train()  # it has no batch statistics yet
    files: list[bytes] = []
    while len(files) < count:
        latents = torch.randn(BATCH, config.latent_size)
        images = network(latents, torch.randint(max(1, config.classes), (BATCH,)))
        files += map(as_png, as_levels(images).byte().numpy())
    return files[:count]
