"""A network together with what it takes to translate text with it, in memory and on disk."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import Field
from tokenizers import Tokenizer

from foveate_export.models.rnn import RnnConfig, RnnTranslator
from foveate_export.models.storage import load_description, load_weights, save_network
from foveate_export.models.transformer import Transformer, TransformerConfig
from foveate_runtime.manifest import Record
from foveate_runtime.text import TextCodec

Network = Transformer | RnnTranslator


class Description(Record):
    format_version: Literal[1] = 1
    task: Literal["translation"] = "translation"
    network: TransformerConfig | RnnConfig = Field(discriminator="kind")
    origin: str
    languages: tuple[str, str]
    tokenizers: tuple[str, str]
    start_token: int
    end_token: int
    source_prefix: tuple[int, ...]


def build_network(config: TransformerConfig | RnnConfig) -> Network:
    return Transformer(config) if isinstance(config, TransformerConfig) else RnnTranslator(config)


@dataclass(frozen=True, kw_only=True)
class TranslationModel:
    network: Network
    origin: str
    source_language: str
    target_language: str
    source_tokenizer: Tokenizer
    target_tokenizer: Tokenizer
    start_token: int
    end_token: int
    source_prefix: tuple[int, ...] = ()

    @property
    def codec(self) -> TextCodec:
        return TextCodec(
            self.source_tokenizer, self.target_tokenizer, self.source_prefix, (self.end_token,)
        )

    def save_tokenizers(self, folder: Path) -> tuple[str, str]:
        """Returns the names of the source's file and the target's."""
        shared = self.target_tokenizer is self.source_tokenizer
        source_file = "tokenizer.json" if shared else "source-tokenizer.json"
        target_file = "tokenizer.json" if shared else "target-tokenizer.json"
        self.source_tokenizer.save(str(folder / source_file), pretty=False)
        self.target_tokenizer.save(str(folder / target_file), pretty=False)
        return source_file, target_file

    def save(self, folder: Path) -> None:
        description = Description(
            network=self.network.config,
            origin=self.origin,
            languages=(self.source_language, self.target_language),
            tokenizers=self.save_tokenizers(folder),
            start_token=self.start_token,
            end_token=self.end_token,
            source_prefix=self.source_prefix,
        )
        save_network(self.network, description, folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = Description.model_validate(load_description(folder))
        tokenizer = cache(lambda name: Tokenizer.from_file(str(folder / name)))
        return cls(
            network=load_weights(build_network(description.network), folder),
            origin=description.origin,
            source_language=description.languages[0],
            target_language=description.languages[1],
            source_tokenizer=tokenizer(description.tokenizers[0]),
            target_tokenizer=tokenizer(description.tokenizers[1]),
            start_token=description.start_token,
            end_token=description.end_token,
            source_prefix=description.source_prefix,
        )
