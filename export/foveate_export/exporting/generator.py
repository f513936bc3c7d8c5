"""Export of a generator, checked against PyTorch at batch sizes that it was not traced at."""

import logging
from collections.abc import Collection
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from numpy.typing import NDArray
from torch.export import Dim

from foveate_export.exporting.bundling import REDUCED, write_bundle
from foveate_export.exporting.folding import FoldedGenerator
from foveate_export.exporting.gate import generator_judge
from foveate_export.exporting.publishing import publishing
from foveate_export.exporting.tracing import trace
from foveate_export.models.generation_model import GenerationModel
from foveate_export.models.sagan import as_levels
from foveate_export.models.storage import save_description
from foveate_runtime import GenerateOptions
from foveate_runtime.generating.frames import Frame, frames
from foveate_runtime.generating.graph import GeneratorGraph, graph_inputs
from foveate_runtime.manifest import GenerationSpec, Manifest, Precision
from foveate_runtime.sessions import Sessions

logger = logging.getLogger(__name__)


def export_generator(
    model: GenerationModel, out: Path, *, reduced: Collection[Precision] = REDUCED
) -> Manifest:
    spec = model.spec
    model.network.eval()
    probes = {"one image": _frames(spec, 1, 1), "seven images": _frames(spec, 2, 7)}
    expected = {name: _levels(model, probe) for name, probe in probes.items()}

    def parity(sessions: Sessions) -> dict[str, float]:
        graph = GeneratorGraph(sessions, spec)
        return {
            name: float(np.sqrt(np.mean((graph.levels(probes[name]) - levels) ** 2) / levels.var()))
            for name, levels in expected.items()
        }

    with publishing(out) as folder:
        # Evaluation compares with the same architecture, untrained.
        save_description(model.description, folder)
        logger.info("tracing %s", model.origin)
        graphs, judge = {"generator": _trace(model)}, generator_judge()
        return write_bundle(
            folder, model.origin, spec, graphs, parity=parity, judge=judge, reduced=reduced
        )


def _trace(model: GenerationModel) -> ir.Model:
    folded, rows = FoldedGenerator(model.network), {0: Dim("rows")}
    examples = graph_inputs(_frames(model.spec, 0, 5))
    inputs = {name: (torch.from_numpy(example), rows) for name, example in examples.items()}
    return trace(folded, folded.forward, inputs, ["levels"])


def _frames(spec: GenerationSpec, seed: int, count: int) -> list[Frame]:
    return list(frames(spec, GenerateOptions(seed=seed, count=count)))


@torch.no_grad()
def _levels(model: GenerationModel, probe: list[Frame]) -> NDArray[np.float32]:
    inputs = {name: torch.from_numpy(each) for name, each in graph_inputs(probe).items()}
    return as_levels(model.network(inputs["latents"], inputs["classes"][:, 0])).numpy()
