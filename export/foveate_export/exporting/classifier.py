"""Export of a classifier, checked against PyTorch at shapes that it was not traced at."""

import logging
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from foveate_export.exporting.bundling import REDUCED, write_bundle
from foveate_export.exporting.classifier_graphs import runs_alone, trace_classifier
from foveate_export.exporting.gate import classifier_judge
from foveate_export.exporting.publishing import publishing
from foveate_export.exporting.samples import (
    Sample,
    built_in_images,
    built_in_sentences,
    endless_text,
)
from foveate_export.models.classification_model import ClassificationModel
from foveate_runtime.classifier import Content
from foveate_runtime.classifying.graph import ClassifierGraph, Reading, Row
from foveate_runtime.images import read_picture
from foveate_runtime.manifest import ImageSpec, Manifest, Precision
from foveate_runtime.sessions import Sessions

logger = logging.getLogger(__name__)


def export_classifier(
    model: ClassificationModel,
    out: Path,
    *,
    sample: Sample[Content] | None = None,
    reduced: Collection[Precision] = REDUCED,
) -> Manifest:
    network = model.network.eval()
    spec = model.spec.model_copy(update={"run_alone": runs_alone(network)})
    sample = sample or (built_in_images() if model.kind == "image" else built_in_sentences("en"))
    probes = _probes(model)
    expected = {name: [_read(model, row) for row in rows] for name, rows in probes.items()}
    # One probe's scores may all be near zero, so errors are relative to the size of them all.
    size = _root_mean_square([each.scores for rows in expected.values() for each in rows])

    def parity(sessions: Sessions) -> dict[str, float]:
        graph = ClassifierGraph(sessions, spec)
        errors = {}
        for name, rows in probes.items():
            pairs = list(zip(graph.run(rows), expected[name], strict=True))
            errors[name] = _root_mean_square([a.scores - b.scores for a, b in pairs]) / size
            moved = [np.abs(a.attention - b.attention).sum() / 2 for a, b in pairs]
            errors[f"the attention to {name}"] = float(np.mean(moved))
        return errors

    with publishing(out) as folder:
        model.save_tokenizer(folder)
        logger.info("tracing %s", model.origin)
        graphs = {"classifier": trace_classifier(network)}
        judge = classifier_judge(sample) if sample else None
        return write_bundle(
            folder, model.origin, spec, graphs, parity=parity, judge=judge, reduced=reduced
        )


def _probes(model: ClassificationModel) -> dict[str, list[Row]]:
    reader = model.reader
    if isinstance(reader, ImageSpec):
        first, *others = (read_picture(i, reader).pixels for i in built_in_images(count=5).inputs)
        return {"one image": [first], "four images": others}
    text, room = endless_text(reader.tokenizer), reader.room
    cases = {"one token": [1], "the longest window": [room], "uneven texts": [9, 1, 150, 33, 20]}
    return {
        name: [reader.split([*islice(text, min(length, room))])[0] for length in lengths]
        for name, lengths in cases.items()
    }


@torch.no_grad()
def _read(model: ClassificationModel, row: Row) -> Reading:
    batch = torch.tensor(row)[None]
    inputs = (batch,) if model.kind == "image" else (batch.long(), torch.tensor([len(row)]))
    return Reading(*(output[0].numpy() for output in model.network(*inputs)))


def _root_mean_square(rows: list[Row]) -> float:
    return float(np.sqrt(np.mean(np.square(rows))))
