"""The keys of a model that may be behind an API, which judges and baselines share."""

import re
from typing import Annotated

from pydantic import Field, JsonValue, PositiveFloat, PositiveInt

from detoxeval.config.section import Section


def is_openai(base_url: str) -> bool:
    """Whether an address is OpenAI's own API, or one of its regions, over HTTPS."""
    return bool(re.match(r"https://([a-z]+\.)?api\.openai\.com(:443)?(/|$)", base_url.lower()))


class Service(Section):
    """Where a model runs: with `base_url` behind an OpenAI-compatible API, and otherwise here."""

    base_url: Annotated[str, Field(pattern=r"^https?://[^@?#\s]+$")] | None = None
    key_variable: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")] | None = None
    request: dict[str, JsonValue] = Field(default={"temperature": 0, "max_tokens": 16})
    concurrency: PositiveInt = 8
    retries: Annotated[int, Field(ge=0)] = 5
    timeout: PositiveFloat = 120

    @property
    def key_to_send(self) -> str | None:
        """The environment variable with the key for this service, if it is to get any."""
        return self.key_variable or ("OPENAI_API_KEY" if is_openai(self.base_url or "") else None)

    def refuse_other_back_end(self, local_only: set[str]) -> None:
        """Refuse a local model's keys on an API, and an API's keys on a local model."""
        changed = set(self.model_dump(exclude_defaults=True))
        if misplaced := changed & (local_only if self.base_url else set(Service.model_fields)):
            which = "without" if self.base_url else "with"
            raise ValueError(f"'{min(misplaced)}' is for a model {which} 'base_url'")
