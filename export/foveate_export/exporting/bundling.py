"""What every export does with its traced graphs: verify, reduce, gate and describe them."""

import logging
import shutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from foveate_export.exporting.gate import Judge
from foveate_export.exporting.half import halve
from foveate_export.exporting.quantize import quantize
from foveate_export.exporting.saving import WEIGHTS_FILE, save_graphs
from foveate_runtime.bundle import MANIFEST_FILE, checksum
from foveate_runtime.errors import RunFailed
from foveate_runtime.golden import GoldenRecord
from foveate_runtime.manifest import Manifest, ModelSpec, Precision, Variant
from foveate_runtime.sessions import Sessions, open_sessions

logger = logging.getLogger(__name__)

REDUCED: tuple[Precision, ...] = ("fp16", "int8")
# Relative error of the predictions; unrelated ones give 1 or more. For int8 this only catches a
# broken graph: the gate judges its quality.
TOLERANCES: dict[Precision, float] = {"fp32": 1e-3, "fp16": 0.05, "int8": 0.5}

Traced = dict[str, ir.Model]  # by role
Parity = Callable[[Sessions], Mapping[str, float]]  # the error against PyTorch on each probe
Reduce = Callable[[Traced, Precision, Sessions], None]  # in place, given the fp32 sessions


class ParityError(ValueError):
    """The exported graphs do not compute what the PyTorch model does."""


def reduce_each(graphs: Traced, precision: Precision, _: Sessions) -> None:
    for graph in graphs.values():
        (halve if precision == "fp16" else quantize)(graph)


def write_bundle(
    folder: Path,
    origin: str,
    spec: ModelSpec,
    graphs: Traced,
    *,
    parity: Parity,
    judge: Judge | None,
    reduced: Collection[Precision],
    reduce: Reduce = reduce_each,
) -> Manifest:
    """int8 is the bundle's default only if there is a gate, and it passes."""
    record, variants = GoldenRecord(spec), dict[Precision, Variant]()

    def add(precision: Precision, graphs: Traced) -> Sessions:
        logger.info("checking the %s graphs against PyTorch", precision)
        paths = save_graphs(graphs, folder / precision)
        sessions = open_sessions(paths, folder / precision / WEIGHTS_FILE)
        variants[precision] = Variant(
            graphs={role: path.relative_to(folder).as_posix() for role, path in paths.items()},
            weights=f"{precision}/{WEIGHTS_FILE}",
            parity_error=_parity_error(parity, sessions, precision),
        )
        record.add(precision, sessions)
        return sessions

    exact = add("fp32", graphs)
    for precision in reduced:
        copies = {role: ir.load(folder / name) for role, name in variants["fp32"].graphs.items()}
        reduce(copies, precision, exact)
        try:
            add(
                precision,
                {role: RemoveUnusedNodesPass()(each).model for role, each in copies.items()},
            )
        except ParityError as error:
            if precision != "fp16":
                raise ParityError(f"{error}; --no-int8 leaves those out") from None
            logger.warning("%s, so the bundle has none, and cannot run on CUDA", error)
            shutil.rmtree(folder / precision)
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
    if judge and len(variants) > 1:
        _save_manifest(manifest := _gated(manifest, folder, judge), folder)
    return manifest


def _parity_error(parity: Parity, sessions: Sessions, precision: Precision) -> float:
    try:
        errors = parity(sessions)
    except RunFailed:
        raise ParityError(f"the {precision} graphs compute a NaN or an infinity") from None
    for probe, error in errors.items():
        if not error <= TOLERANCES[precision]:
            raise ParityError(
                f"the {precision} graphs differ from PyTorch on {probe}: relative error "
                f"{error:.2g}, above {TOLERANCES[precision]}"
            )
    return max(errors.values())


def _gated(manifest: Manifest, folder: Path, judge: Judge) -> Manifest:
    variants, default = dict(manifest.variants), "fp32"
    logger.info("comparing the reduced precisions with fp32")
    for precision, gate in judge(folder, [each for each in variants if each != "fp32"]).items():
        variants[precision] = variants[precision].model_copy(update={"gate": gate})
        default = "int8" if precision == "int8" and gate.passed else default
    return manifest.model_copy(update={"variants": variants, "default_precision": default})


def _save_manifest(manifest: Manifest, folder: Path) -> None:
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
