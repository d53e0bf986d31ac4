"""The keys of the models that `detoxeval train` makes."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from detoxeval.config.section import ConfigSection, Location, Text

QuestionName = Literal["content", "toxicity", "fluency"]

_DEFAULTS: dict[str, dict[str, object]] = {
    # The 2025 overview's recipe.
    "judge": {"base": "meta-llama/Llama-3.1-8B-Instruct", "learning_rate": 1e-4},
    "classifier": {"base": "FacebookAI/xlm-roberta-large", "learning_rate": 1e-5},
}
_JUDGE_ONLY = {"question", "template", "chat", "four_bit", "rank", "alpha", "dropout"}
_CLASSIFIER_ONLY = {"text_column", "label_column", "header"}


class Recipe(ConfigSection):
    """How to train one judge or classifier: its data, its base model and its settings."""

    kind: Literal["judge", "classifier"]
    data: Location
    base: Location
    revision: Text | None = None
    languages: tuple[str, ...] | None = None
    rows: PositiveInt | None = None
    held_out: Annotated[float, Field(gt=0, lt=1)] = 0.1
    balance: bool = True
    epochs: PositiveInt = 2
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat
    weight_decay: Annotated[float, Field(ge=0)] = 1e-4
    seed: Annotated[int, Field(ge=0, strict=True)] = 0

    question: QuestionName | None = None
    template: Location | None = None
    chat: bool = True
    four_bit: bool = True
    """Whether the base model is loaded in 4 bits, which only CUDA can do."""
    rank: PositiveInt = 8
    alpha: PositiveInt = 16
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1

    text_column: Text = "text"
    label_column: Text = "toxic"
    header: tuple[Text, ...] | None = None

    @model_validator(mode="before")
    @classmethod
    def _by_kind(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return _DEFAULTS.get(str(given.get("kind")), _DEFAULTS["classifier"]) | given

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        foreign = _CLASSIFIER_ONLY if self.kind == "judge" else _JUDGE_ONLY
        if misplaced := foreign & set(self.model_dump(exclude_defaults=True)):
            raise ValueError(f"'{min(misplaced)}' plays no part in training a {self.kind}")
        if self.kind == "judge" and not self.question:
            raise ValueError("a judge is trained for one 'question': content, toxicity or fluency")
        return self
