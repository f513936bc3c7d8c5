"""Marian (Junczys-Dowmunt et al. 2018), the architecture of the OPUS-MT models."""

import re
from collections.abc import Mapping

import torch

from foveate_export.importers.checkpoint import Checkpoint, Direction, Settings, activation
from foveate_export.importers.unigram import convert_sentencepiece
from foveate_export.importers.weights import Names, load_renamed
from foveate_export.models.stack_config import StackConfig
from foveate_export.models.transformer import Transformer, TransformerConfig
from foveate_export.models.translation_model import TranslationModel

# A logit bias that leaves a token no probability, and is finite in half precision too.
NEVER = -1e4


def import_marian(checkpoint: Checkpoint, direction: Direction) -> TranslationModel:
    if direction.prompt is not None:
        raise ValueError("--prompt is for T5; --target chooses a Marian model's language")
    config = checkpoint.config
    settings = Settings(checkpoint.require("tokenizer_config.json"))
    source = direction.source or settings.get("source_lang")
    target = direction.target or settings.get("target_lang")
    if not source or not target:
        raise ValueError(
            f"{checkpoint.name} does not name its languages: give --source and --target"
        )
    source_ids = target_ids = Settings(checkpoint.require("vocab.json"))
    if settings.get("separate_vocabs"):
        target_ids = Settings(checkpoint.require("target_vocab.json"))
    prefix = _language_token(source_ids, target)

    weights = checkpoint.weights()
    network = Transformer(_config(config))
    bias = weights.get("final_logits_bias", torch.zeros(network.output.out_features))
    weights["final_logits_bias"] = bias.flatten().clone()
    # Padding was added to the vocabulary to start the decoder; the model never learnt to avoid it.
    weights["final_logits_bias"][config["pad_token_id"]] = NEVER
    load_renamed(network, weights, _names(weights))
    return TranslationModel(
        network=network.eval(),
        origin=checkpoint.name,
        source_language=source,
        target_language=target,
        source_tokenizer=convert_sentencepiece(checkpoint.require("source.spm"), source_ids),
        target_tokenizer=convert_sentencepiece(checkpoint.require("target.spm"), target_ids),
        start_token=config["decoder_start_token_id"],
        end_token=config["eos_token_id"],
        source_prefix=prefix,
    )


def _language_token(ids: Mapping[str, int], target: str) -> tuple[int, ...]:
    """A model with several target languages is told which by a first token, such as >>deu<<."""
    tokens = {match[1]: ids[piece] for piece in ids if (match := re.fullmatch(">>(.+)<<", piece))}
    if not tokens:
        return ()
    if target not in tokens:
        raise ValueError(f"--target must be one of {', '.join(sorted(tokens))}, not {target}")
    return (tokens[target],)


def _config(config: Settings) -> TransformerConfig:
    encoder, decoder = (
        StackConfig(
            width=config["d_model"],
            layers=config[f"{stack}_layers"],
            heads=config[f"{stack}_attention_heads"],
            feed_forward_width=config[f"{stack}_ffn_dim"],
            activation=activation(config["activation_function"]),
            norm_first=False,
            dropout=config["dropout"],
            max_length=config["max_position_embeddings"],
        )
        for stack in ("encoder", "decoder")
    )
    shared = config.get("share_encoder_decoder_embeddings", True)
    return TransformerConfig(
        encoder=encoder,
        decoder=decoder,
        source_vocabulary=config["vocab_size"],
        target_vocabulary=None if shared else config["decoder_vocab_size"],
        tied_output=config.get("tie_word_embeddings", True),
        output_bias=True,
        embedding_scale=encoder.width**0.5 if config["scale_embedding"] else 1.0,
    )


def _names(weights: Mapping[str, object]) -> Names:
    def saved_as(*aliases: str) -> list[str]:
        """A tied tensor is saved under just one of its names."""
        return [next((name for name in aliases if f"{name}.weight" in weights), aliases[0])]

    names = {
        "source_embedding": saved_as("model.shared", "model.encoder.embed_tokens"),
        "target_embedding": saved_as("model.decoder.embed_tokens", "lm_head"),
        "output": ["lm_head"],
        "output.bias": ["final_logits_bias"],
    }
    for stack in ("encoder", "decoder"):
        ours, theirs = f"{stack}.layers.{{}}", f"model.{stack}.layers.{{}}"
        attention, cross = f"{theirs}.self_attn", f"{theirs}.encoder_attn"
        names |= {
            f"{ours}.self_attention.query_key_value": [f"{attention}.{x}_proj" for x in "qkv"],
            f"{ours}.self_attention.output": [f"{attention}.out_proj"],
            f"{ours}.self_attention_path.norm": [f"{attention}_layer_norm"],
            f"{ours}.cross_attention.query": [f"{cross}.q_proj"],
            f"{ours}.cross_attention.key_value": [f"{cross}.k_proj", f"{cross}.v_proj"],
            f"{ours}.cross_attention.output": [f"{cross}.out_proj"],
            f"{ours}.cross_attention_path.norm": [f"{cross}_layer_norm"],
            f"{ours}.feed_forward.expand": [f"{theirs}.fc1"],
            f"{ours}.feed_forward.contract": [f"{theirs}.fc2"],
            f"{ours}.feed_forward_path.norm": [f"{theirs}.final_layer_norm"],
        }
    return names
