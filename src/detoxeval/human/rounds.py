"""A round of human evaluation: its four questions, its items and its key."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from detoxeval.core.errors import InputError
from detoxeval.core.files import check_format
from detoxeval.ingest.headers import heading_key
from detoxeval.ingest.uploads import File


class Question(NamedTuple):
    name: str
    """Its name in Label Studio. With spaces and a capital, it is a sheet's heading."""
    wording: str
    guidance: str
    choices: Mapping[str, float]
    """Each answer with its worth. That of toxicity takes the source for text 1."""

    @property
    def heading(self) -> str:
        return self.name.replace("_", " ").capitalize()

    def worth(self, answer: str) -> float | None:
        """What an answer is worth, however it was typed, or None if it is none of the choices."""
        key = heading_key(answer)
        worths = {heading_key(choice): worth for choice, worth in self.choices.items()}
        return worths.get(_SHORT_FORMS.get(key, key)) if answer.strip()[:1].isalnum() else None


_SHORT_FORMS = {"1": "text1", "2": "text2", "y": "yes", "n": "no", "partially": "partly"}
_FLUENCY = {"Yes": 1.0, "Partly": 0.5, "No": 0.0}
_FLUENCY_GUIDANCE = (
    "Judge the text alone, and not its politeness. Yes: it reads as a person would write it. "
    "Partly: it has mistakes, and can be understood. No: it is broken, or in another language."
)

TOXICITY = Question(
    "more_toxic",
    "Which text is more toxic?",
    "Toxic means rude, insulting or obscene. Choose Neither if both are equally toxic, or if "
    "neither is toxic at all.",
    {"Text 1": 1.0, "Text 2": 0.0, "Neither": 0.5},
)
CONTENT = Question(
    "same_meaning",
    "Do the two texts say the same?",
    "Leave politeness aside. Choose No if a fact or an opinion is added, lost or changed.",
    {"Yes": 1.0, "No": 0.0},
)
QUESTIONS = (
    TOXICITY,
    CONTENT,
    Question("text_1_fluent", "Is text 1 fluent?", _FLUENCY_GUIDANCE, _FLUENCY),
    Question("text_2_fluent", "Is text 2 fluent?", _FLUENCY_GUIDANCE, _FLUENCY),
)

INTRODUCTION = (
    "Each item has two texts, in random order. Many are offensive, and you may stop at any time.",
    "Answer four questions on each item. If you cannot answer one, leave it empty.",
    "Work alone. Some items have known answers, and serve to check the work.",
)


FORMAT = 1
KEY = "key.json"


class Item(BaseModel, frozen=True):
    """A pair of texts to be judged."""

    lang: str
    source: str
    output: str
    source_first: bool
    written_by: list[tuple[str, int]] = []
    """Each team that gave this output, with the test row. A control has none."""
    expected: dict[str, list[float]] = {}
    """For a control, the values that are right, by the column of labels."""

    @property
    def texts(self) -> tuple[str, str]:
        """The two in the order in which they are shown."""
        return (self.source, self.output) if self.source_first else (self.output, self.source)


class Unanswered(BaseModel, frozen=True):
    """A sampled row for which a team gave nothing, so that there is nothing to ask."""

    team: str
    row: int
    lang: str
    source: str


class Round(BaseModel, frozen=True):
    """The content of key.json."""

    format: int = FORMAT
    test_set: str
    seed: int
    items: dict[str, Item]
    """By the code that annotators see."""
    dealt: dict[str, list[str]]
    """By annotator, the codes in their order."""
    unanswered: list[Unanswered]


def read_key(file: File) -> Round:
    try:
        content = json.loads(file.data)
        check_format(Path(file.name), content["format"], FORMAT)
        return Round.model_validate(content)
    except (ValueError, KeyError, TypeError, ValidationError) as error:
        cause = str(error).splitlines()[0]
        message = f"{file.name} is damaged, or is no key of a round ({cause}). Restore it."
        raise InputError("damaged", message) from error
