"""What every export does with its traced graphs: verify, quantise, gate and describe them."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path

import onnx_ir as ir

from foveate_export.exporting.quantize import quantize
from foveate_export.exporting.saving import WEIGHTS_FILE, save_graphs
from foveate_runtime.bundle import MANIFEST_FILE, checksum
from foveate_runtime.golden import GoldenRecord
from foveate_runtime.manifest import Gate, Manifest, ModelSpec, Precision, Variant
from foveate_runtime.sessions import InferenceSession, open_sessions

logger = logging.getLogger(__name__)

# Relative error of the predictions; unrelated ones give 1 or more. For int8 this only catches a
# broken graph: the gate judges its quality.
TOLERANCES: dict[Precision, float] = {"fp32": 1e-3, "int8": 0.5}

# The error against PyTorch on each probe, by the probe's name.
Parity = Callable[[Mapping[str, InferenceSession]], Mapping[str, float]]


class ParityError(ValueError):
    """The exported graphs do not compute what the PyTorch model does."""


def write_bundle(
    folder: Path,
    origin: str,
    spec: ModelSpec,
    graphs: Mapping[str, ir.Model],
    *,
    parity: Parity,
    gate: Callable[[Path], Gate] | None,
    int8: bool,
) -> Manifest:
    """int8 is the bundle's default only if there is a gate, and it passes."""
    variants: dict[Precision, Variant] = {}
    record = GoldenRecord(spec)
    variants["fp32"] = _save_variant(graphs, "fp32", folder, parity, record)
    if int8:
        for graph in graphs.values():
            quantize(graph)
        variants["int8"] = _save_variant(graphs, "int8", folder, parity, record)
    record.save(folder)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    manifest = Manifest(
        origin=origin,
        model=spec,
        default_precision="fp32",
        variants=variants,
        checksums={path.relative_to(folder).as_posix(): checksum(path) for path in files},
    )
    _save_manifest(manifest, folder)
    if int8 and gate:
        logger.info("comparing int8 with fp32")
        result = gate(folder)
        variants["int8"] = variants["int8"].model_copy(update={"gate": result})
        default = "int8" if result.passed else "fp32"
        manifest = manifest.model_copy(update={"variants": variants, "default_precision": default})
        _save_manifest(manifest, folder)
    return manifest


def _save_variant(
    graphs: Mapping[str, ir.Model],
    precision: Precision,
    folder: Path,
    parity: Parity,
    record: GoldenRecord,
) -> Variant:
    logger.info("checking the %s graphs against PyTorch", precision)
    paths = save_graphs(graphs, folder / precision)
    sessions = open_sessions(paths, folder / precision / WEIGHTS_FILE)
    errors = parity(sessions)
    for probe, error in errors.items():
        if not error <= TOLERANCES[precision]:
            raise ParityError(
                f"the {precision} graphs differ from PyTorch on {probe}: relative error "
                f"{error:.2g}, above {TOLERANCES[precision]}. No bundle was written"
                + ("; --no-int8 exports fp32 alone" if precision == "int8" else "")
            )
    record.add(precision, sessions)
    return Variant(
        graphs={role: path.relative_to(folder).as_posix() for role, path in paths.items()},
        weights=f"{precision}/{WEIGHTS_FILE}",
        parity_error=max(errors.values()),
    )


def _save_manifest(manifest: Manifest, folder: Path) -> None:
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
