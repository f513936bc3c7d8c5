"""Reading a recipe from TOML, with overrides, and naming each mistake in it."""

import difflib
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from foveate_export.data.lines import read_text
from foveate_export.recipes import built_in_recipes, built_in_text
from foveate_export.training.recipe import Recipe

TASKS: dict[str, type[Recipe]] = {r.model_fields["task"].default: r for r in get_args(Recipe)}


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
    task = str(tables.get("task", ""))
    if task not in TASKS:
        raise ValueError(f'{name} must begin with task = "..."{_hint(task, list(TASKS))}')
    try:
        return TASKS[task].model_validate(tables)
    except ValidationError as error:
        faults = "\n".join(_faults(error, TASKS[task]))
        raise ValueError(f"{name} is not a valid recipe:\n{faults}") from error


def _apply(override: str, tables: dict[str, Any]) -> None:
    path, equals, text = override.partition("=")
    table, dot, key = path.strip().partition(".")
    if not (equals and dot and isinstance(tables.setdefault(table, {}), dict)):
        raise ValueError(f"--set takes table.key=value, such as training.epochs=3, not {override}")
    try:
        tables[table][key] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        tables[table][key] = text  # a string needs no quotes


def _faults(error: ValidationError, recipe: type[BaseModel]) -> Iterator[str]:
    tables: dict[str, Any] = {key: field.annotation for key, field in recipe.model_fields.items()}
    kinds = {get_args(m.model_fields["kind"].annotation)[0]: m for m in get_args(tables["model"])}
    for fault in error.errors():
        *owners, key = map(str, fault["loc"])
        path = ".".join(str(part) for part in fault["loc"] if part not in kinds)
        if fault["type"] == "extra_forbidden":
            known = list(((tables | kinds)[owners[-1]] if owners else recipe).model_fields)
            yield f"  {path}: unknown key{_hint(key, known)}"
        else:
            yield f"  {path}: {fault['msg'].removeprefix('Value error, ')}"


def _hint(word: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"; did you mean {close[0]}?" if close else f"; choose from {', '.join(known)}"
