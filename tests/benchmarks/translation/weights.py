"""One model's weights, in each engine's format. Conversions are kept under build/."""

import shutil
import subprocess
import sys
from pathlib import Path

from ctranslate2.converters import TransformersConverter
from ctranslate2.specs import TransformerSpec
from transformers import AutoTokenizer

from foveate_export.models.translation_model import TranslationModel

BUILD = Path("build")
OPTIMUM_PYTHON = BUILD / "optimum/bin/python"  # `make bench` installs it
OPTIMUM_EXPORT = """
import sys
from pathlib import Path
from onnxruntime.quantization import quantize_dynamic
from optimum.exporters.onnx import main_export

main_export(sys.argv[1], sys.argv[2], "text2text-generation-with-past", no_post_process=True)
for graph in Path(sys.argv[2]).glob("*.onnx"):
    quantize_dynamic(graph, graph, per_channel=True)
"""


def for_ctranslate2(source, quantization="int8"):
    """`source` is a checkpoint of transformers, or a run of Foveate's."""
    folder = BUILD / f"ctranslate2-{quantization}-{Path(source).name}"
    if Path(source, "model.json").exists():
        spec = _spec(TranslationModel.load(Path(source)))
        spec.validate()
        spec.optimize(quantization)
        folder.mkdir(parents=True, exist_ok=True)
        spec.save(str(folder))
        shutil.copy(Path(source, "tokenizer.json"), folder)
    elif Path(source).exists() or not (folder / "tokenizer.json").exists():
        TransformersConverter(str(source)).convert(
            str(folder), quantization=quantization, force=True
        )
        AutoTokenizer.from_pretrained(source).backend_tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)


def for_optimum(checkpoint):
    folder = BUILD / f"optimum-{Path(checkpoint).name}"
    if not (folder / "done").exists():
        subprocess.run(
            [OPTIMUM_PYTHON, "-c", OPTIMUM_EXPORT, checkpoint, folder],
            stdout=sys.stderr,
            check=True,
        )
        (folder / "done").touch()
    return str(folder)


def _spec(model):
    """Of a Transformer as `transformer-multi30k` trains one."""
    network, tokenizer = model.network.requires_grad_(False), model.source_tokenizer
    stacks = network.config.encoder, network.config.decoder
    spec = TransformerSpec.from_config(
        [each.layers for each in stacks], stacks[0].heads, pre_norm=True
    )

    def linear(ours, theirs):
        theirs.weight = ours.weight.numpy()
        if ours.bias is not None:
            theirs.bias = ours.bias.numpy()

    def norm(ours, theirs):
        theirs.gamma, theirs.beta = ours.weight.numpy(), ours.bias.numpy()

    def block(ours, path, theirs, projections):
        norm(path.norm, theirs.layer_norm)
        for pair in zip(ours.children(), projections, strict=True):
            linear(*pair)

    for stack, theirs in ((network.encoder, spec.encoder), (network.decoder, spec.decoder)):
        theirs.position_encodings.encodings = stack.positions.table.numpy()
        norm(stack.norm, theirs.layer_norm)
        for a, b in zip(stack.layers, theirs.layer, strict=True):
            block(
                a.self_attention, a.self_attention_path, b.self_attention, b.self_attention.linear
            )
            block(a.feed_forward, a.feed_forward_path, b.ffn, (b.ffn.linear_0, b.ffn.linear_1))
            if stack is network.decoder:
                block(a.cross_attention, a.cross_attention_path, b.attention, b.attention.linear)
    spec.encoder.embeddings[0].weight = network.source_embedding.weight.numpy()
    spec.decoder.embeddings.weight = network.target_embedding.weight.numpy()
    linear(network.output, spec.decoder.projection)
    vocabulary = [tokenizer.id_to_token(index) for index in range(tokenizer.get_vocab_size())]
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.config.eos_token = vocabulary[model.end_token]
    spec.config.bos_token = spec.config.decoder_start_token = vocabulary[model.start_token]
    spec.config.layer_norm_epsilon = stacks[0].norm_epsilon
    return spec
