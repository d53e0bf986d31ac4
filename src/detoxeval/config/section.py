"""The parts that the config's sections are made of."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PositiveFloat,
    PositiveInt,
)

from detoxeval.core.languages import language_code
from detoxeval.models.resolved import ResolvedModel


def _has_a_home(path: str) -> str:
    try:
        Path(path).expanduser()
    except RuntimeError:
        raise ValueError(f"'{path}' begins with the home of a user who does not exist") from None
    return path


Text = Annotated[str, Field(min_length=1)]
Location = Annotated[Text, AfterValidator(_has_a_home)]
Locations = Annotated[
    tuple[Location, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]
"""One location, or a list of them."""
Language = Annotated[str, AfterValidator(language_code)]
# YAML reads a phase named 2025 as a number.
Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
Names = Annotated[
    tuple[Annotated[Name, Field(min_length=1)], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given),
]
"""One name, or a list of them."""
FolderName = Annotated[Name, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]


def by_name(listed: Iterable[object], if_twice: str) -> dict[Any, Any]:
    """A list of bare names, and of names with their keys, as one mapping of name to keys."""
    merged = {}
    for item in listed:
        for name, keys in (item if isinstance(item, Mapping) else {str(item): None}).items():
            if name in merged:
                raise ValueError(if_twice.format(name))
            merged[name] = {} if keys is None else keys
    return merged


class ConfigSection(BaseModel):
    """The base of every part of the config: frozen, and with no unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Service(ConfigSection):
    """Where a model runs: with `base_url` behind an OpenAI-compatible API, and otherwise here."""

    base_url: Annotated[str, Field(pattern=r"^https?://[^@?#\s]+$")] | None = None
    key_variable: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = None
    request: dict[str, JsonValue] | None = None
    concurrency: PositiveInt = 8
    retries: Annotated[int, Field(ge=0)] = 5
    timeout: PositiveFloat = 120

    @property
    def is_openai(self) -> bool:
        """Whether the address is OpenAI's own API, or one of its regions, over HTTPS."""
        address = (self.base_url or "").lower()
        return bool(re.match(r"https://([a-z]+\.)?api\.openai\.com(:443)?(/|$)", address))

    @property
    def key_to_send(self) -> str | None:
        """The environment variable with the key for this service, if it is to get any."""
        return self.key_variable or ("OPENAI_API_KEY" if self.is_openai else None)

    def served(self, kind: str, name: str, **options: object) -> ResolvedModel:
        """The model `name` behind this API. `options` are all else that decides its answers."""
        address = {"model": name, "base_url": str(self.base_url).rstrip("/")}
        access = self.model_dump(include={"concurrency", "retries", "timeout"})
        return ResolvedModel(
            kind=kind,
            sources={},
            options=options | address | {"request": self.request},
            access=access | {"key_variable": self.key_to_send, "is_openai": self.is_openai},
        )

    def refuse_other_back_end(self, local_only: set[str]) -> None:
        """Refuse a local model's keys on an API, and an API's keys on a local model."""
        changed = set(self.model_dump(exclude_defaults=True))
        if misplaced := changed & (local_only if self.base_url else set(Service.model_fields)):
            which = "without" if self.base_url else "with"
            raise ValueError(f"'{min(misplaced)}' is for a model {which} 'base_url'")
