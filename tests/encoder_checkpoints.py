"""Small random encoders, saved by transformers just as real ones are."""

import json

import torch
import transformers
from tokenizers.implementations import BertWordPieceTokenizer, ByteLevelBPETokenizer
from tokenizers.processors import RobertaProcessing

from tests.checkpoints import roughen, sentences

LABELS = {0: "low", 1: "middle", 2: "high"}
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


def save_encoder(folder, family, *, head=True, **settings):
    folder.mkdir(exist_ok=True)
    reads_text = family in ("bert", "distilbert", "roberta")
    own = _save_tokenizer(folder, family) if reads_text else _save_processor(folder, family)
    config = transformers.AutoConfig.for_model(
        family, **{**SIZES, "id2label": LABELS, "initializer_range": 0.2, **own, **settings}
    )
    kind = "ForSequenceClassification" if reads_text else "ForImageClassification"
    torch.manual_seed(0)
    model = getattr(transformers, "AutoModel" + kind * head).from_config(config)
    roughen(model)
    model.save_pretrained(folder)
    return folder


def _save_tokenizer(folder, family):
    if family == "roberta":
        tokenizer = ByteLevelBPETokenizer()
        special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        tokenizer.train_from_iterator(sentences("en"), 400, 1, False, special)
        tokenizer.post_processor = RobertaProcessing(("</s>", 2), ("<s>", 0))
        tokenizer.enable_truncation(8)  # as a fine-tuning script leaves it
        tokenizer.save(str(folder / "tokenizer.json"))
    else:
        tokenizer = BertWordPieceTokenizer()
        tokenizer.train_from_iterator(sentences("en"), 300, 1, show_progress=False)
        tokenizer.save_model(str(folder))
    (folder / "tokenizer_config.json").write_text("{}")
    inner = "hidden_dim" if family == "distilbert" else "intermediate_size"
    return {"vocab_size": tokenizer.get_vocab_size(), "max_position_embeddings": 66, inner: 48}


def _save_processor(folder, family):
    scaling = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    if family == "vit":
        processor = {"image_processor_type": "ViTImageProcessor", "size": 32}
        config = {"image_size": 32, "intermediate_size": 48}
    else:  # its positions are for a larger image than it is shown, as the published ones are
        processor = {
            "image_processor_type": "BitImageProcessor",
            "size": {"shortest_edge": 36},
            "crop_size": {"height": 32, "width": 32},
            "do_center_crop": True,
        }
        config = {"image_size": 56}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor | scaling))
    return {"patch_size": 8, **config}
