"""Export of a translation model."""

import logging
from collections.abc import Collection
from functools import partial
from pathlib import Path

import onnx_ir as ir

from foveate_export.exporting.bundling import REDUCED, write_bundle
from foveate_export.exporting.calibration import calibrate
from foveate_export.exporting.decoder_graphs import Served, trace_graphs
from foveate_export.exporting.decoder_parity import make_probes, parity_errors
from foveate_export.exporting.decoder_precisions import to_fp16, to_int8
from foveate_export.exporting.gate import translator_judge
from foveate_export.exporting.publishing import publishing
from foveate_export.exporting.rnn_graphs import ServedRnn
from foveate_export.exporting.samples import Sample, built_in_sentences
from foveate_export.exporting.transformer_graphs import ServedTransformer
from foveate_export.models.transformer import Transformer
from foveate_export.models.translation_model import TranslationModel
from foveate_runtime.decoding.graphs import Graphs
from foveate_runtime.manifest import DecoderSpec, Manifest, Precision, TextSpec, TranslationSpec
from foveate_runtime.sessions import Sessions

logger = logging.getLogger(__name__)


def export_translator(
    model: TranslationModel,
    out: Path,
    *,
    sample: Sample[str] | None = None,
    reduced: Collection[Precision] = REDUCED,
) -> Manifest:
    network = model.network.eval()
    served = ServedTransformer(network) if isinstance(network, Transformer) else ServedRnn(network)
    sample = sample or built_in_sentences(model.source_language)
    decoder = _decoder_spec(model, served)

    def reduce(graphs: dict[str, ir.Model], precision: Precision, exact: Sessions) -> None:
        if precision == "fp16":
            to_fp16(graphs, decoder)
        else:
            to_int8(graphs, decoder, calibrate(model, Graphs(exact, decoder)))

    with publishing(out) as folder:
        logger.info("tracing %s", model.origin)
        return write_bundle(
            folder,
            model.origin,
            TranslationSpec(text=_save_tokenizers(model, folder), decoder=decoder),
            trace_graphs(network, served),
            parity=partial(parity_errors, spec=decoder, probes=make_probes(model, decoder)),
            judge=translator_judge(sample) if sample else None,
            reduced=reduced,
            reduce=reduce,
        )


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
