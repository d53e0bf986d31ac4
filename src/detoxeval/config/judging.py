"""The keys of the judges, and of the labels that they and the metrics are measured against."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, PositiveFloat, PositiveInt, model_validator

from detoxeval.config.section import FolderName, Location, Locations, Name, Names, Section, Text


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


class QuestionChoice(Section):
    """A judge's model, adapter and template for one question."""

    name: Location | None = None
    adapter: Location | None = None
    template: Location | None = None


class Judge(Service):
    """One language model that judges outputs, and how it is asked."""

    name: Location | None = None
    content: QuestionChoice = QuestionChoice()
    toxicity: QuestionChoice = QuestionChoice()
    fluency: QuestionChoice = QuestionChoice()
    ask_fluency: bool | None = None
    both_orders: bool = False
    text_characters: PositiveInt = 2_000

    revision: Text | None = None
    chat: bool = True
    four_bit: bool = False
    soft: bool = False
    check_base: bool = True

    @model_validator(mode="after")
    def _fits_its_back_end(self) -> Self:
        if not (self.name or (self.content.name and self.toxicity.name)):
            raise ValueError("a judge needs a 'name', or one under both 'content' and 'toxicity'")
        self.refuse_other_back_end({"revision", "chat", "four_bit", "soft", "check_base"})
        if self.base_url and any(
            question.adapter for question in (self.content, self.toxicity, self.fluency)
        ):
            raise ValueError("'adapter' is for a model without 'base_url'")
        return self


def _two_ends(scale: tuple[float, float]) -> tuple[float, float]:
    if scale[0] == scale[1] or not all(map(math.isfinite, scale)):
        raise ValueError("a scale is its worst and its best answer, such as [1, 5]")
    return scale


Scale = Annotated[tuple[int | float, int | float], AfterValidator(_two_ends)]
"""The worst answer and the best."""


class Scales(Section):
    """The scale of each question in a table of labels."""

    toxicity: Scale = (0, 1)
    content: Scale = (0, 1)
    fluency: Scale = (0, 1)

    @model_validator(mode="before")
    @classmethod
    def _one_for_all(cls, given: object) -> object:
        return dict.fromkeys(cls.model_fields, given) if isinstance(given, list | tuple) else given


class Annotation(Section):
    """How single annotators' answers are read."""

    scale: Scales = Scales()
    leave_out: Names = ()


class Labelled(Section):
    """The files of human labels and of other tools' scores for one test set's outputs."""

    human_labels: Locations | None = None
    annotation: Annotation = Annotation()
    outside_scores: dict[Name, Location] = Field(default={})


class Judging(Section):
    """The judges by name, and the size and seed of the sample that they see in each language."""

    judges: dict[FolderName, Judge] = Field(default={})
    judge_rows: PositiveInt | Literal["all"] = 100
    judge_seed: Annotated[int, Field(ge=0, strict=True)] = 0
