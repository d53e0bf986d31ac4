"""Read a config's file and check its keys, with errors that name the line or the key."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError, suggest


def read_config(path: Path) -> dict[str, Any]:
    """The keys of a YAML config file, not yet validated."""
    with _reading(path) as data:
        _refuse_repeated_keys(path, yaml.compose(data, yaml.SafeLoader), set())
        keys = yaml.safe_load(data)
    if not isinstance(keys, dict):
        raise ConfigError(f"The configuration {path} must be lines of `key: value`.")
    return keys


def check_config_text(path: Path) -> None:
    """Refuse what Snakemake's reader would crash on, or read otherwise than it was meant."""
    with _reading(path) as data:
        document = yaml.compose(data.decode(), yaml.SafeLoader)
        _refuse_repeated_keys(path, document, set())
    if not isinstance(document, yaml.MappingNode):
        raise ConfigError(f"The configuration {path} must be lines of `key: value`.")


@contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    """A config file's bytes. A failure to parse them becomes an error that names the line."""
    try:
        data = path.read_bytes()  # Only once, since it may be a pipe.
    except OSError as error:
        raise ConfigError(f"Cannot read the configuration {path}: {error.strerror}.") from error
    try:
        yield data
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


def _refuse_repeated_keys(path: Path, node: yaml.Node | None, visited: set[int]) -> None:
    """Refuse a key that one mapping has twice, at any depth.

    YAML readers keep the last of two equal keys, and say nothing of the first.
    """
    if not isinstance(node, yaml.CollectionNode) or id(node) in visited:
        return
    visited.add(id(node))  # An alias may lead back to its own anchor.
    lines: dict[str, int] = {}
    for item in node.value:
        if isinstance(node, yaml.MappingNode):
            key, item = item
            name, line = str(key.value), key.start_mark.line + 1
            if name in lines and name != "<<":
                message = f"{path}, lines {lines[name]} and {line}: '{name}' is given twice."
                raise ConfigError(f"{message} Keep one, or merge the two.")
            lines[name] = line
        _refuse_repeated_keys(path, item, visited)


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
