"""Small random checkpoints, saved by transformers just as real ones are."""

import io
import json
from importlib import resources

import sentencepiece
import torch
import transformers


def sentences(language):
    sample = resources.files("foveate_export.exporting") / "sentences" / f"{language}.txt"
    return sample.read_text(encoding="utf-8").splitlines()


def train_sentencepiece(path, lines, **settings):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=150,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,
        **settings,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(index) for index in range(len(processor))]


def roughen(model):
    """Norms start at one and biases at zero, where a mix-up between them would not show."""
    for name, parameter in model.named_parameters():
        if parameter.dim() == 1 or "relative" in name:
            parameter.data += 0.1 * torch.randn_like(parameter)


def save_marian(folder, *, separate_vocabs=False, extra_pieces=()):
    """Like OPUS-MT: ids unrelated to SentencePiece's, and a last id that pads and starts."""
    folder.mkdir(exist_ok=True)
    source = train_sentencepiece(folder / "source.spm", sentences("en"))[3:]
    target = train_sentencepiece(folder / "target.spm", sentences("de"))[3:]

    def save_vocabulary(name, pieces):
        ordered = ["</s>", "<unk>", *sorted(set(pieces)), "<pad>"]
        (folder / name).write_text(json.dumps({piece: i for i, piece in enumerate(ordered)}))
        return len(ordered)

    if separate_vocabs:
        size = save_vocabulary("vocab.json", source)
        target_size = save_vocabulary("target_vocab.json", target)
    else:
        size = target_size = save_vocabulary("vocab.json", [*source, *target, *extra_pieces])
    transformers.MarianTokenizer(
        str(folder / "source.spm"),
        str(folder / "target.spm"),
        str(folder / "vocab.json"),
        str(folder / "target_vocab.json") if separate_vocabs else None,
        source_lang="en",
        target_lang="de",
        separate_vocabs=separate_vocabs,
    ).save_pretrained(folder)

    pad = target_size - 1
    torch.manual_seed(0)
    model = transformers.MarianMTModel(
        transformers.MarianConfig(
            vocab_size=size,
            decoder_vocab_size=target_size,
            share_encoder_decoder_embeddings=not separate_vocabs,
            d_model=32,
            encoder_layers=1,
            decoder_layers=2,
            encoder_attention_heads=4,
            decoder_attention_heads=2,
            encoder_ffn_dim=48,
            decoder_ffn_dim=64,
            activation_function="swish",
            scale_embedding=True,
            max_position_embeddings=256,
            init_std=0.3,
            pad_token_id=pad,
            decoder_start_token_id=pad,
            eos_token_id=0,
            forced_eos_token_id=None,
        )
    )
    roughen(model)
    # Tied embeddings would otherwise repeat the last token for ever.
    model.model.decoder.layers[-1].final_layer_norm.weight.data.normal_()
    model.final_logits_bias.normal_(std=0.3)
    model.final_logits_bias[0, 0] = 5.5  # so that texts end, at various lengths
    model.final_logits_bias[0, pad] = 20  # unless it is barred, the pad token always wins
    model.generation_config.bad_words_ids = [[pad]]
    model.generation_config.renormalize_logits = True
    model.save_pretrained(folder)
    return folder


def save_t5(folder, lines=(), **settings):
    """With a SentencePiece model and no tokenizer.json, as T5 v1.1 was published."""
    folder.mkdir(exist_ok=True)
    pieces = train_sentencepiece(
        folder / "spiece.model", lines or sentences("en"), pad_id=0, eos_id=1, unk_id=2, bos_id=-1
    )
    torch.manual_seed(0)
    sizes = {"d_model": 24, "d_kv": 8, "num_heads": 2, "d_ff": 40, "num_layers": 2}
    config = transformers.T5Config(
        vocab_size=len(pieces), num_decoder_layers=1, decoder_start_token_id=0, **sizes | settings
    )
    model = transformers.T5ForConditionalGeneration(config)
    roughen(model)
    model.save_pretrained(folder)
    return folder
