"""A network together with what it takes to translate text with it, in memory and on disk."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import Field
from safetensors.torch import load_model, save_model
from tokenizers import Tokenizer

from foveate_export.models.rnn import RnnConfig, RnnTranslator
from foveate_export.models.transformer import Transformer, TransformerConfig
from foveate_runtime.manifest import Record
from foveate_runtime.text import TextCodec

DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"

Network = Transformer | RnnTranslator


class Description(Record):
    format_version: Literal[1] = 1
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
        (folder / DESCRIPTION_FILE).write_text(description.model_dump_json(indent=2), "utf-8")
        save_model(self.network, str(folder / WEIGHTS_FILE))

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = Description.model_validate_json((folder / DESCRIPTION_FILE).read_bytes())
        network = build_network(description.network)
        load_model(network, folder / WEIGHTS_FILE)
        tokenizer = cache(lambda name: Tokenizer.from_file(str(folder / name)))
        return cls(
            network=network.eval(),
            origin=description.origin,
            source_language=description.languages[0],
            target_language=description.languages[1],
            source_tokenizer=tokenizer(description.tokenizers[0]),
            target_tokenizer=tokenizer(description.tokenizers[1]),
            start_token=description.start_token,
            end_token=description.end_token,
            source_prefix=description.source_prefix,
        )
