"""A config file as keys, with the line of whatever keeps it from being read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from detoxeval.core.errors import ConfigError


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
