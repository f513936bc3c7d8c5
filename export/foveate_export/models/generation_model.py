"""A generator and the names of its classes, in memory and on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from foveate_export.models.sagan import Generator, SaganConfig
from foveate_export.models.storage import load_description, load_weights, save_network
from foveate_runtime.manifest import GenerationSpec, Record

PIXELS_PER_TOKEN = 64  # 24 small images to a batch, over which a call's overhead is spread


class Description(Record):
    format_version: Literal[1] = 1
    task: Literal["generation"] = "generation"
    network: SaganConfig
    origin: str
    labels: tuple[str, ...]


@dataclass(frozen=True)
class GenerationModel:
    network: Generator
    origin: str
    labels: tuple[str, ...]  # none if unconditional

    @property
    def spec(self) -> GenerationSpec:
        config = self.network.config
        return GenerationSpec(
            image_size=config.image_size,
            latent_size=config.latent_size,
            labels=self.labels,
            tokens=config.image_size**2 // PIXELS_PER_TOKEN,
        )

    @property
    def description(self) -> Description:
        return Description(network=self.network.config, origin=self.origin, labels=self.labels)

    def save(self, folder: Path) -> None:
        save_network(self.network, self.description, folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = Description.model_validate(load_description(folder))
        network = load_weights(Generator(description.network), folder)
        return cls(network, description.origin, description.labels)
