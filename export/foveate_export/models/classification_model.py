"""A network together with what it takes to classify with it, in memory and on disk."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from pydantic import Field
from tokenizers import Tokenizer

from foveate_export.models.cnn import Cnn, CnnConfig
from foveate_export.models.storage import load_description, load_weights, save_network
from foveate_export.models.text_rnn import TextRnn, TextRnnConfig
from foveate_export.models.text_transformer import TextTransformer, TextTransformerConfig
from foveate_export.models.vision_transformer import VisionTransformer, VisionTransformerConfig
from foveate_runtime.manifest import ClassificationSpec, ImageSpec, Record, WindowSpec
from foveate_runtime.windows import WindowCodec

Network = TextTransformer | TextRnn | VisionTransformer | Cnn
NetworkConfig = TextTransformerConfig | TextRnnConfig | VisionTransformerConfig | CnnConfig

OUTPUT_LAYER = re.compile(r"(encoder\.)?output\.")


class Description(Record):
    format_version: Literal[1] = 1
    task: Literal["classification"] = "classification"
    network: NetworkConfig = Field(discriminator="kind")
    origin: str
    spec: ClassificationSpec


def build_network(config: NetworkConfig) -> Network:
    match config:
        case TextTransformerConfig():
            return TextTransformer(config)
        case TextRnnConfig():
            return TextRnn(config)
        case VisionTransformerConfig():
            return VisionTransformer(config)
        case CnnConfig():
            return Cnn(config)


@dataclass(frozen=True, kw_only=True)
class ClassificationModel:
    network: Network
    origin: str
    reader: WindowCodec | ImageSpec
    labels: tuple[str, ...]
    multi_label: bool = False

    @property
    def kind(self) -> Literal["text", "image"]:
        return self.spec.input.kind

    @property
    def spec(self) -> ClassificationSpec:
        return ClassificationSpec(
            input=self.reader if isinstance(self.reader, ImageSpec) else self.reader.spec,
            labels=self.labels,
            multi_label=self.multi_label,
        )

    def relabelled(self, labels: tuple[str, ...]) -> Self:
        """To be trained further. Labels that are new get an untrained output layer."""
        if {*map(str.casefold, labels)} <= {*map(str.casefold, self.labels)}:
            return self
        network = build_network(self.network.config.model_copy(update={"classes": len(labels)}))
        state = self.network.state_dict()
        kept = {name: state[name] for name in state if not OUTPUT_LAYER.match(name)}
        network.load_state_dict(kept, strict=False)
        return replace(self, network=network, labels=labels)

    def save_tokenizer(self, folder: Path) -> None:
        if isinstance(self.reader, WindowCodec):
            self.reader.tokenizer.save(str(folder / self.reader.spec.tokenizer), pretty=False)

    def save(self, folder: Path) -> None:
        self.save_tokenizer(folder)
        description = Description(network=self.network.config, origin=self.origin, spec=self.spec)
        save_network(self.network, description, folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = Description.model_validate(load_description(folder))
        given = description.spec.input
        return cls(
            network=load_weights(build_network(description.network), folder),
            origin=description.origin,
            reader=WindowCodec(Tokenizer.from_file(str(folder / given.tokenizer)), given)
            if isinstance(given, WindowSpec)
            else given,
            labels=description.spec.labels,
            multi_label=description.spec.multi_label,
        )
