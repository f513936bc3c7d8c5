"""BERT (Devlin et al. 2019), RoBERTa (Liu et al. 2019) and DistilBERT (Sanh et al. 2019)."""

from typing import Any, Literal, NamedTuple

from tokenizers import Tokenizer
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer

from foveate_export.importers.checkpoint import Checkpoint, Settings, activation
from foveate_export.importers.encoders import (
    LayerNames,
    NewTask,
    encoder_weights,
    head_names,
    read_head,
)
from foveate_export.importers.weights import load_renamed
from foveate_export.models.classification_model import ClassificationModel
from foveate_export.models.stack_config import StackConfig
from foveate_export.models.text_transformer import TextTransformer, TextTransformerConfig
from foveate_runtime.manifest import WindowSpec
from foveate_runtime.windows import WindowCodec

POSITIONS = "embeddings.position_embeddings.weight"
TOKEN_TYPES = "embeddings.token_type_embeddings.weight"

BERT_LAYER = LayerNames(
    layer="encoder.layer.{}",
    query_key_value=("attention.self.query", "attention.self.key", "attention.self.value"),
    attention_output="attention.output.dense",
    attention_norm="attention.output.LayerNorm",
    expand="intermediate.dense",
    contract="output.dense",
    feed_forward_norm="output.LayerNorm",
)
DISTILBERT_LAYER = LayerNames(
    layer="transformer.layer.{}",
    query_key_value=("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    attention_output="attention.out_lin",
    attention_norm="sa_layer_norm",
    expand="ffn.lin1",
    contract="ffn.lin2",
    feed_forward_norm="output_layer_norm",
)
# Our setting -> BERT's name for it, and DistilBERT's.
SIZES = {
    "width": ("hidden_size", "dim"),
    "layers": ("num_hidden_layers", "n_layers"),
    "heads": ("num_attention_heads", "n_heads"),
    "feed_forward_width": ("intermediate_size", "hidden_dim"),
    "activation": ("hidden_act", "activation"),
    "dropout": ("hidden_dropout_prob", "dropout"),
}


class Family(NamedTuple):
    layer: LayerNames
    head_activation: Literal["tanh", "relu"]
    head: str
    output: str


FAMILIES = {
    "bert": Family(BERT_LAYER, "tanh", "pooler.dense", "classifier"),
    "roberta": Family(BERT_LAYER, "tanh", "classifier.dense", "classifier.out_proj"),
    "distilbert": Family(DISTILBERT_LAYER, "relu", "pre_classifier", "classifier"),
}


def import_bert(checkpoint: Checkpoint, task: NewTask | None) -> ClassificationModel:
    config = checkpoint.config
    family = FAMILIES[config["model_type"]]
    head = read_head(checkpoint, task)
    if config.get("position_embedding_type", "absolute") != "absolute" or config.get("is_decoder"):
        raise ValueError(f"{checkpoint.name} is not an encoder with absolute positions")
    # RoBERTa numbers its positions from just past the padding token's id.
    skipped = config["pad_token_id"] + 1 if config["model_type"] == "roberta" else 0
    stack = _stack(config, config["max_position_embeddings"] - skipped)
    network = TextTransformer(
        TextTransformerConfig(
            stack=stack,
            vocabulary=config["vocab_size"],
            classes=len(head.labels),
            pooling="first",
            head=None if task else family.head_activation,
        )
    )
    weights = encoder_weights(checkpoint)
    if POSITIONS in weights:  # a single text is all of type 0
        types = weights[TOKEN_TYPES][0] if TOKEN_TYPES in weights else 0
        weights[POSITIONS] = weights[POSITIONS][skipped:] + types
    names = {
        "embedding": ["embeddings.word_embeddings"],
        "encoder.stack.positions.table": [POSITIONS],
        "encoder.stack.embedding_norm": ["embeddings.LayerNorm"],
        **family.layer.table(),
        **head_names({"head": family.head, "output": family.output}, task),
    }
    load_renamed(network, weights, names)
    return ClassificationModel(
        network=network.eval(),
        origin=checkpoint.name,
        reader=_codec(checkpoint, stack.max_length),
        labels=head.labels,
        multi_label=head.multi_label,
    )


def _stack(config: Settings, max_length: int) -> StackConfig:
    distilled = config["model_type"] == "distilbert"
    sizes: dict[str, Any] = {ours: config[theirs[distilled]] for ours, theirs in SIZES.items()}
    sizes["activation"] = activation(sizes["activation"])
    return StackConfig(
        **sizes,
        norm_first=False,
        norm_epsilon=config.get("layer_norm_eps", 1e-12),
        embedding_norm=True,
        positions="learned",
        max_length=max_length,
    )


def _codec(checkpoint: Checkpoint, max_tokens: int) -> WindowCodec:
    tokenizer = checkpoint.tokenizer() or _word_pieces(checkpoint)
    marked = tokenizer.encode("a")
    text = [index for index, special in enumerate(marked.special_tokens_mask) if not special]
    prefix, suffix = tuple(marked.ids[: text[0]]), tuple(marked.ids[text[-1] + 1 :])
    return WindowCodec(tokenizer, WindowSpec(prefix=prefix, suffix=suffix, max_tokens=max_tokens))


def _word_pieces(checkpoint: Checkpoint) -> Tokenizer:
    vocabulary = checkpoint.find("vocab.txt") or checkpoint.require("tokenizer.json")
    settings = Settings(checkpoint.require("tokenizer_config.json"))
    pieces = BertWordPieceTokenizer(
        str(vocabulary),
        lowercase=settings.get("do_lower_case", True),
        strip_accents=settings.get("strip_accents"),
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
    )
    tokenizer: Tokenizer = Tokenizer.from_str(pieces.to_str())
    return tokenizer
