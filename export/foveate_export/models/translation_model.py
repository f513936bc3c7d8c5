"""A network together with what it takes to translate text with it."""

from dataclasses import dataclass

from tokenizers import Tokenizer

from foveate_export.models.transformer import Transformer


@dataclass(frozen=True, kw_only=True)
class TranslationModel:
    network: Transformer
    origin: str
    source_language: str
    target_language: str
    source_tokenizer: Tokenizer
    target_tokenizer: Tokenizer
    start_token: int
    end_token: int
    source_prefix: tuple[int, ...] = ()
