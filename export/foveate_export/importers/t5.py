"""T5 (Raffel et al. 2020), with the gated feed-forward layers of v1.1 and Flan."""

from foveate_export.importers.checkpoint import Checkpoint, Direction, Settings, activation
from foveate_export.importers.unigram import convert_sentencepiece
from foveate_export.importers.weights import Names, load_renamed
from foveate_export.models.stack_config import StackConfig
from foveate_export.models.transformer import Transformer, TransformerConfig
from foveate_export.models.translation_model import TranslationModel


def import_t5(checkpoint: Checkpoint, direction: Direction) -> TranslationModel:
    config = checkpoint.config
    source, target, prompt = _task(config, direction)
    tokenizer = checkpoint.tokenizer() or convert_sentencepiece(checkpoint.require("spiece.model"))
    weights = checkpoint.weights()
    network = Transformer(_config(config, tied_output="lm_head.weight" not in weights))
    load_renamed(network, weights, _names(network.config.encoder.gated))
    return TranslationModel(
        network=network.eval(),
        origin=checkpoint.name,
        source_language=source,
        target_language=target,
        source_tokenizer=tokenizer,
        target_tokenizer=tokenizer,
        start_token=config.get("decoder_start_token_id", 0),
        end_token=config["eos_token_id"],
        source_prefix=tuple(tokenizer.encode(prompt.strip(), add_special_tokens=False).ids),
    )


def _task(config: Settings, direction: Direction) -> tuple[str, str, str]:
    """T5 learns its direction from a prompt. The checkpoint lists those it was trained with."""
    prompts = {
        task.removeprefix("translation_").replace("_to_", " to "): settings["prefix"]
        for task, settings in (config.get("task_specific_params") or {}).items()
        if task.startswith("translation_")
    }
    known = f"The checkpoint has prompts for: {', '.join(prompts) or 'no pair'}."
    source, target, prompt = direction
    if not source or not target:
        raise ValueError(f"T5 needs --source and --target. {known}")
    if prompt is None:
        prompt = prompts.get(f"{source} to {target}")
    if prompt is None:
        raise ValueError(
            f"T5 needs a --prompt for {source} to {target}, "
            f"such as 'translate German to English:', or '' for none. {known}"
        )
    return source, target, prompt


def _config(config: Settings, tied_output: bool) -> TransformerConfig:
    projection = config.get("feed_forward_proj", "relu")
    encoder = StackConfig(
        width=config["d_model"],
        layers=config["num_layers"],
        heads=config["num_heads"],
        head_size=config["d_kv"],
        scaled_attention=False,
        feed_forward_width=config["d_ff"],
        activation=activation(
            "gelu_new" if projection == "gated-gelu" else projection.removeprefix("gated-")
        ),
        gated=projection.startswith("gated-"),
        norm="rms",
        norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
        bias=False,
        dropout=config.get("dropout_rate", 0.1),
        positions="relative",
        max_length=config.get("n_positions", 512),
        relative_buckets=config.get("relative_attention_num_buckets", 32),
        relative_max_distance=config.get("relative_attention_max_distance", 128),
    )
    # transformers 5 saves this as scale_decoder_outputs; before, it followed from the tying.
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    return TransformerConfig(
        encoder=encoder,
        decoder=encoder.model_copy(
            update={"layers": config.get("num_decoder_layers") or encoder.layers}
        ),
        source_vocabulary=config["vocab_size"],
        tied_output=tied_output,
        output_scale=encoder.width**-0.5 if scaled else 1.0,
    )


def _names(gated: bool) -> Names:
    names = {"source_embedding": ["shared"], "output": ["lm_head"]}
    for stack, feed_forward in (("encoder", 1), ("decoder", 2)):
        ours, theirs = f"{stack}.layers.{{}}", f"{stack}.block.{{}}.layer"
        attention, cross = f"{theirs}.0.SelfAttention", f"{theirs}.1.EncDecAttention"
        dense = f"{theirs}.{feed_forward}.DenseReluDense"
        expand = ["wi_0", "wi_1"] if gated else ["wi"]
        names |= {
            f"{stack}.positions.table": [f"{attention.format(0)}.relative_attention_bias.weight"],
            f"{stack}.norm": [f"{stack}.final_layer_norm"],
            f"{ours}.self_attention.query_key_value": [f"{attention}.{x}" for x in "qkv"],
            f"{ours}.self_attention.output": [f"{attention}.o"],
            f"{ours}.self_attention_path.norm": [f"{theirs}.0.layer_norm"],
            f"{ours}.cross_attention.query": [f"{cross}.q"],
            f"{ours}.cross_attention.key_value": [f"{cross}.k", f"{cross}.v"],
            f"{ours}.cross_attention.output": [f"{cross}.o"],
            f"{ours}.cross_attention_path.norm": [f"{theirs}.1.layer_norm"],
            f"{ours}.feed_forward.expand": [f"{dense}.{x}" for x in expand],
            f"{ours}.feed_forward.contract": [f"{dense}.wo"],
            f"{ours}.feed_forward_path.norm": [f"{theirs}.{feed_forward}.layer_norm"],
        }
    return names
