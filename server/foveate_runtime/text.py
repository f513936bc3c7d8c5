"""Text to tokens and back, as a bundle prescribes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from tokenizers import Tokenizer

from foveate_runtime.bundle import Bundle
from foveate_runtime.manifest import TranslationSpec


@dataclass(frozen=True)
class TextCodec:
    """Training uses this class too, so a model is served the tokens that it learnt from."""

    source: Tokenizer
    target: Tokenizer
    source_prefix: tuple[int, ...]
    source_suffix: tuple[int, ...]

    def __post_init__(self) -> None:
        # Tokenise a literal "</s>" as the characters that it is made of.
        self.source.encode_special_tokens = self.target.encode_special_tokens = True

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        spec = bundle.spec(TranslationSpec).text
        load = cache(lambda name: Tokenizer.from_file(str(bundle.file(name))))
        source, target = load(spec.source_tokenizer), load(spec.target_tokenizer)
        return cls(source, target, spec.source_prefix, spec.source_suffix)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The encoder's input for each text: nothing at all where the text is blank."""
        prefix, suffix = self.source_prefix, self.source_suffix
        return [[*prefix, *ids, *suffix] if ids else [] for ids in tokenize(self.source, texts)]

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return tokenize(self.target, texts)

    def decode(self, tokens: Sequence[int]) -> str:
        text: str = self.target.decode(list(tokens))
        # Byte tokens may stop inside a character, which decodes as U+FFFD until it is complete.
        return text.rstrip("\ufffd").strip()


def tokenize(tokenizer: Tokenizer, texts: Sequence[str]) -> list[list[int]]:
    stripped = [text.strip() for text in texts]
    return [each.ids for each in tokenizer.encode_batch_fast(stripped, add_special_tokens=False)]
