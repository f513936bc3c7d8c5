"""SentencePiece models as `tokenizers` ones, so that the runtime needs one library."""

from collections.abc import Mapping
from pathlib import Path

from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

SPECIAL_TOKENS = ("<pad>", "</s>", "<unk>")

# Per character, far below any real piece's score.
FOREIGN_PIECE_SCORE = -1000.0


def convert_sentencepiece(path: Path, ids: Mapping[str, int] | None = None) -> Tokenizer:
    """`ids` renumbers the pieces, and may hold others: those of another language's model."""
    proto = ModelProto.FromString(path.read_bytes())
    if proto.trainer_spec.model_type != TrainerSpec.UNIGRAM:
        raise ValueError(f"{path} is not a unigram SentencePiece model")
    scores = {p.piece: p.score for p in proto.pieces if p.type in (p.NORMAL, p.USER_DEFINED)}
    ids = ids or {piece.piece: index for index, piece in enumerate(proto.pieces)}
    by_id = {index: piece for piece, index in ids.items()}
    pieces = [by_id.get(index, f"<unused {index}>") for index in range(max(by_id) + 1)]

    scored = [(piece, scores.get(piece, FOREIGN_PIECE_SCORE * len(piece))) for piece in pieces]
    tokenizer = Tokenizer(models.Unigram(scored, unk_id=ids["<unk>"]))
    if character_map := proto.normalizer_spec.precompiled_charsmap:
        tokenizer.normalizer = normalizers.Precompiled(character_map)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens([token for token in SPECIAL_TOKENS if token in ids])
    return tokenizer
