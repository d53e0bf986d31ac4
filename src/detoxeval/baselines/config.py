"""The keys of the baselines, which are the systems that the workflow runs itself."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PositiveInt, model_validator

from detoxeval.config.section import (
    FolderName,
    Language,
    Location,
    Locations,
    Service,
    Text,
    by_name,
)

_LOCAL = {"name", "revision", "generation"}
_KEYS: dict[str, set[str]] = {
    "duplicate": set(),
    "delete": {"lexicon"},
    "backtranslation": {"translator", "detoxifier", "hinglish", "codes", "generation"},
    "mt0": {*_LOCAL, "prefixes"},
    "seq2seq": {*_LOCAL, "prefix", "prefixes"},
    "llm": {*_LOCAL, "template", "examples", "shots", "four_bit", *Service.model_fields},
    "command": {"command", "format", "depends"},
}


class Baseline(Service):
    """One baseline's settings. `_KEYS` says which of them each kind reads."""

    kind: Literal["duplicate", "delete", "backtranslation", "mt0", "seq2seq", "llm", "command"]
    languages: Annotated[tuple[Language, ...], Field(min_length=1)] | None = None

    lexicon: Location = "hf://datasets/textdetox/multilingual_toxic_lexicon"

    name: Location | None = None
    revision: Text | None = None
    generation: dict[str, JsonValue] = Field(default={})
    prefix: str = ""
    prefixes: dict[Language, str] = Field(default={})

    translator: Location = "facebook/nllb-200-3.3B"
    detoxifier: Location = "s-nlp/bart-base-detox"
    hinglish: Location = "rudrashah/RLM-hinglish-translator"
    codes: dict[Language, Text] = Field(default={})

    template: Location | None = None
    examples: Location | None = None
    shots: PositiveInt = 3
    four_bit: bool = False
    request: dict[str, JsonValue] = Field(default={"temperature": 1})

    command: Text | Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    format: Literal["lines", "jsonl"] = "lines"
    depends: Locations | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        changed = set(self.model_dump(exclude_defaults=True)) - {"kind", "languages"}
        if misplaced := changed - _KEYS[self.kind]:
            raise ValueError(f"'{min(misplaced)}' plays no part in a baseline of kind {self.kind}")
        self.refuse_other_back_end({"revision", "generation", "four_bit"})
        if self.kind == "command" and not self.command:
            raise ValueError("a baseline of kind command needs a 'command'")
        if (
            type(self.generation.get("max_new_tokens", 1)) is not int
            or "max_length" in self.generation
        ):
            raise ValueError("under 'generation', the length is a number of 'max_new_tokens'")
        if "shots" in changed and not self.examples:
            raise ValueError("'shots' needs a file of 'examples'")
        return self


def _with_kinds(given: object) -> object:
    """Expand the short forms: a baseline named after its kind needs no keys, and may be listed."""
    if isinstance(given, list):
        twice = "'baselines' lists a name twice. Give one another name, and its 'kind'"
        given = by_name(given, twice)
    if not isinstance(given, dict):
        return given
    return {
        name: {"kind": name} | (keys or {}) if isinstance(keys, dict | None) else keys
        for name, keys in given.items()
    }


Baselines = Annotated[dict[FolderName, Baseline], BeforeValidator(_with_kinds)]
