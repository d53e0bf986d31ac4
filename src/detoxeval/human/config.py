"""The keys of people's labels, and of the other tools' scores that are measured against them."""

import math
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator

from detoxeval.config.section import ConfigSection, Location, Locations, Name, Names


def _two_ends(scale: tuple[float, float]) -> tuple[float, float]:
    if scale[0] == scale[1] or not all(map(math.isfinite, scale)):
        raise ValueError("a scale is its worst and its best answer, such as [1, 5]")
    return scale


Scale = Annotated[tuple[int | float, int | float], AfterValidator(_two_ends)]
"""The worst answer and the best."""


class Scales(ConfigSection):
    """The scale of each question in a table of labels."""

    toxicity: Scale = (0, 1)
    content: Scale = (0, 1)
    fluency: Scale = (0, 1)

    @model_validator(mode="before")
    @classmethod
    def _one_for_all(cls, given: object) -> object:
        return dict.fromkeys(cls.model_fields, given) if isinstance(given, list | tuple) else given


class Annotation(ConfigSection):
    """How single annotators' answers are read."""

    scale: Scales = Scales()
    leave_out: Names = ()


class Labelled(ConfigSection):
    """The files of human labels and of other tools' scores for one test set's outputs."""

    human_labels: Locations | None = None
    annotation: Annotation = Annotation()
    outside_scores: dict[Name, Location] = Field(default={})
