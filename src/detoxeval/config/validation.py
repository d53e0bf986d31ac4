"""Validation errors in the words of the config file."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError, suggest


def validate_config(raw: Mapping[str, Any], origin: str = "config/config.yaml") -> Config:
    """The `Config` of some keys, or one error that lists every problem with them."""
    try:
        return Config.model_validate(raw)
    except ValidationError as error:
        problems = "".join(f"\n  - {_describe(problem)}" for problem in error.errors())
        raise ConfigError(f"The configuration ({origin}) is not valid:{problems}") from None


def _describe(problem: Mapping[str, Any]) -> str:
    location, given = problem["loc"], problem["input"]
    key = ".".join(str(part) for part in location if part != "[key]")
    match problem["type"]:
        case "extra_forbidden":
            return f"unknown key '{key}'. {suggest(str(location[-1]), _keys_at(location[:-1]))}"
        case "literal_error":
            choices = re.split(", | or ", problem["ctx"]["expected"].replace("'", ""))
            return f"'{key}' cannot be {given!r}. {suggest(str(given), choices)}"
        case "missing":
            return f"'{key}' is missing."
        case "value_error":
            cause = str(problem["ctx"]["error"])
            return cause if cause.endswith("?") else f"{cause}."
        case "model_type" | "dict_type":
            keys = ", ".join(_keys_at(location))
            return f"'{key}' must be a mapping ({keys}), not {given!r}."
        case "string_type" if isinstance(given, bool | int | float):
            return f"'{key}' must be text, and YAML read it as {given!r}. Put it in quotes."
    return f"'{key}' cannot be {given!r}: {problem['msg'][0].lower()}{problem['msg'][1:]}."


def _keys_at(location: Sequence[int | str]) -> list[str]:
    """The keys that the config allows at a location, for a hint."""
    section: type[BaseModel] = Config
    parts = iter(location)
    for part in parts:
        annotation = _fields(section)[str(part)].annotation
        inner = _section_in(annotation)
        if inner is None:
            return ["name: value"]
        section = inner
        if _is_mapping(annotation):
            next(parts, None)  # The user's own name for an entry.
    return list(_fields(section))


def _fields(section: type[BaseModel]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in section.model_fields.items()}


def _is_mapping(annotation: Any) -> bool:
    return get_origin(annotation) is dict or any(map(_is_mapping, get_args(annotation)))


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
