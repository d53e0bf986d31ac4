"""Read a config's file and check its keys, with errors that name the line or the key."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError, suggest


class _Loader(yaml.SafeLoader):
    """Refuses a key that one mapping has twice. YAML readers keep the last, and say nothing."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in lines and name != "<<":
                raise ConfigError(
                    f"lines {lines[name]} and {line}: '{name}' is given twice. Keep one, or merge "
                    "the two."
                )
            lines[name] = line
        return node


def read_config(path: Path, *, only_utf8: bool = False) -> dict[str, Any]:
    """The keys of a YAML config file, not yet validated. Snakemake reads `only_utf8`."""
    try:
        data = path.read_bytes()  # Only once, since it may be a pipe.
    except OSError as error:
        raise ConfigError(f"Cannot read the configuration {path}: {error.strerror}.") from error
    try:
        keys = yaml.load(data.decode() if only_utf8 else data, _Loader)
    except ConfigError as error:
        raise ConfigError(f"{path}, {error}") from None
    except (UnicodeDecodeError, yaml.reader.ReaderError) as error:
        position = error.start if isinstance(error, UnicodeDecodeError) else error.position
        line = data.count(b"\n", 0, position) + 1
        raise ConfigError(
            f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8."
        ) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        tab = "'\\t'" in str(error.problem)
        cause = "YAML allows no tab here. Use spaces" if tab else f"not valid YAML: {error.problem}"
        raise ConfigError(f"{path}, line {line}: {cause}.") from None
    if not isinstance(keys, dict):
        raise ConfigError(f"The configuration {path} must be lines of `key: value`.")
    return keys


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
            return cause if cause.endswith((".", "?")) else f"{cause}."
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
        annotation = section.model_fields[str(part)].annotation
        inner = _section_in(annotation)
        if inner is None:
            return ["name: value"]
        section = inner
        if _is_mapping(annotation):
            next(parts, None)  # The user's own name for an entry.
    return list(section.model_fields)


def _is_mapping(annotation: Any) -> bool:
    return get_origin(annotation) is dict or any(map(_is_mapping, get_args(annotation)))


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
