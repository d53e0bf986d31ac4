"""The keys of the judges."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from detoxeval.config.section import ConfigSection, FolderName, Location, Service, Text


class QuestionChoice(ConfigSection):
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


class Judging(ConfigSection):
    """The judges by name, and the size and seed of the sample that they see in each language."""

    judges: dict[FolderName, Judge] = Field(default={})
    judge_rows: PositiveInt | Literal["all"] = 100
    judge_seed: Annotated[int, Field(ge=0, strict=True)] = 0
