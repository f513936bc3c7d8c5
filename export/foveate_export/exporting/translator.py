"""Export of a translation model: trace, verify, quantise, gate, publish."""

import logging
from pathlib import Path

import onnx_ir as ir

from foveate_export.exporting.decoder_graphs import Served, trace_graphs
from foveate_export.exporting.gate import Sample, built_in_sample, run_gate
from foveate_export.exporting.parity import Probe, check_parity, make_probes
from foveate_export.exporting.publishing import publishing
from foveate_export.exporting.quantize import quantize
from foveate_export.exporting.rnn_graphs import ServedRnn
from foveate_export.exporting.saving import WEIGHTS_FILE, save_graphs
from foveate_export.exporting.transformer_graphs import ServedTransformer
from foveate_export.models.transformer import Transformer
from foveate_export.models.translation_model import TranslationModel
from foveate_runtime.bundle import MANIFEST_FILE, checksum
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.manifest import (
    DecoderSpec,
    Manifest,
    Precision,
    TextSpec,
    TranslationSpec,
    Variant,
)
from foveate_runtime.sessions import open_sessions

logger = logging.getLogger(__name__)


def export_translator(
    model: TranslationModel, out: Path, *, sample: Sample | None = None, int8: bool = True
) -> Manifest:
    """Write the bundle `out`. int8 is its default only if it passes the gate on the sample."""
    network = model.network.eval()
    served = ServedTransformer(network) if isinstance(network, Transformer) else ServedRnn(network)
    with publishing(out) as folder:
        spec = TranslationSpec(
            text=_save_tokenizers(model, folder), decoder=_decoder_spec(model, served)
        )
        logger.info("tracing %s", model.origin)
        graphs = trace_graphs(network, served)
        probes = make_probes(model, spec.decoder)
        variants: dict[Precision, Variant] = {}
        variants["fp32"] = _save_variant(graphs, "fp32", folder, spec.decoder, probes)
        if int8:
            for graph in graphs.values():
                quantize(graph)
            variants["int8"] = _save_variant(graphs, "int8", folder, spec.decoder, probes)

        files = sorted(path for path in folder.rglob("*") if path.is_file())
        manifest = Manifest(
            origin=model.origin,
            model=spec,
            default_precision="fp32",
            variants=variants,
            checksums={path.relative_to(folder).as_posix(): checksum(path) for path in files},
        )
        _save_manifest(manifest, folder)

        sample = sample or built_in_sample(model.source_language)
        if int8 and sample:
            logger.info("comparing int8 with fp32 on %d sentences", sample.size)
            gate = run_gate(folder, sample)
            variants["int8"] = variants["int8"].model_copy(update={"gate": gate})
            default = "int8" if gate.passed else "fp32"
            manifest = manifest.model_copy(
                update={"variants": variants, "default_precision": default}
            )
            _save_manifest(manifest, folder)
    return manifest


def _save_tokenizers(model: TranslationModel, folder: Path) -> TextSpec:
    source_file, target_file = model.save_tokenizers(folder)
    return TextSpec(
        source_language=model.source_language,
        target_language=model.target_language,
        source_tokenizer=source_file,
        target_tokenizer=target_file,
        source_prefix=model.source_prefix,
        source_suffix=(model.end_token,),
    )


def _decoder_spec(model: TranslationModel, served: Served) -> DecoderSpec:
    max_source_tokens, max_target_tokens = model.network.config.max_lengths
    return DecoderSpec(
        vocabulary_size=model.network.output.out_features,
        start_token=model.start_token,
        end_token=model.end_token,
        max_source_tokens=max_source_tokens,
        max_target_tokens=max_target_tokens,
        states=served.states,
        encode_alone=served.encode_alone,
    )


def _save_variant(
    graphs: dict[str, ir.Model],
    precision: Precision,
    folder: Path,
    spec: DecoderSpec,
    probes: list[Probe],
) -> Variant:
    logger.info("checking the %s graphs against PyTorch", precision)
    paths = save_graphs(graphs, folder / precision)
    sessions = open_sessions(paths, folder / precision / WEIGHTS_FILE)
    return Variant(
        graphs={role: path.relative_to(folder).as_posix() for role, path in paths.items()},
        weights=f"{precision}/{WEIGHTS_FILE}",
        parity_error=check_parity(Graphs(sessions, spec), probes, precision),
    )


def _save_manifest(manifest: Manifest, folder: Path) -> None:
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
