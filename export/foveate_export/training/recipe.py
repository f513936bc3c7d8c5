"""Recipes: what to train and how, as typed TOML."""

import difflib
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from foveate_export.data.lines import read_text
from foveate_export.data.vocabulary import SMALLEST_SIZE
from foveate_export.models.rnn import RnnSettings
from foveate_export.models.stack_config import StackConfig
from foveate_export.recipes import built_in_recipes, built_in_text
from foveate_export.training.settings import TrainingSettings
from foveate_runtime.manifest import Record

LANGUAGE = r"^[\w-]+$"  # it ends file names


class DataSettings(Record):
    source: str = Field(pattern=LANGUAGE)
    target: str = Field(pattern=LANGUAGE)
    path: str | None = None
    where: str | None = None  # tells a user how to get the data
    vocabulary_size: int = Field(default=8000, ge=SMALLEST_SIZE)
    held_out: PositiveInt = 1000

    def model_post_init(self, _: object) -> None:
        if self.source.lower() == self.target.lower():
            raise ValueError("source and target must differ")


class TransformerSettings(StackConfig):
    kind: Literal["transformer"]
    decoder_layers: PositiveInt | None = None  # None: as many as `layers`


class PretrainedSettings(Record):
    kind: Literal["pretrained"]
    checkpoint: str  # a hub id, a checkpoint folder or a run
    prompt: str | None = None


ModelSettings = TransformerSettings | RnnSettings | PretrainedSettings


class Recipe(Record):
    data: DataSettings
    model: ModelSettings = Field(discriminator="kind")
    training: TrainingSettings = TrainingSettings()


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """`name` is a built-in recipe or a file. An override reads `table.key=value`."""
    if Path(name).is_file():
        text = read_text(Path(name))
    elif name in (known := built_in_recipes()):
        text = built_in_text(name)
    else:
        raise ValueError(f"{name} is neither a file nor a built-in recipe{_hint(name, known)}")
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{name} is not valid TOML: {error}") from error
    for override in overrides:
        _apply(override, tables)
    try:
        return Recipe.model_validate(tables)
    except ValidationError as error:
        raise ValueError(f"{name} is not a valid recipe:\n" + "\n".join(_faults(error))) from error


def _apply(override: str, tables: dict[str, Any]) -> None:
    path, equals, text = override.partition("=")
    table, dot, key = path.strip().partition(".")
    if not (equals and dot and isinstance(tables.setdefault(table, {}), dict)):
        raise ValueError(f"--set takes table.key=value, such as training.epochs=3, not {override}")
    try:
        tables[table][key] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        tables[table][key] = text  # a string needs no quotes


def _faults(error: ValidationError) -> Iterator[str]:
    kinds = {get_args(m.model_fields["kind"].annotation)[0]: m for m in get_args(ModelSettings)}
    tables: dict[str, type[BaseModel]] = {
        "data": DataSettings,
        "training": TrainingSettings,
        **kinds,
    }
    for fault in error.errors():
        *owners, key = map(str, fault["loc"])
        path = ".".join(str(part) for part in fault["loc"] if part not in kinds)
        if fault["type"] == "extra_forbidden":
            known = list((tables[owners[-1]] if owners else Recipe).model_fields)
            yield f"  {path}: unknown key{_hint(key, known)}"
        else:
            yield f"  {path}: {fault['msg'].removeprefix('Value error, ')}"


def _hint(word: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"; did you mean {close[0]}?" if close else f"; choose from {', '.join(known)}"
