"""The keys of the metamorphic relations, and the models that they use by default."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from detoxeval.config.protocol import ModelChoice, kinds_like
from detoxeval.config.section import ConfigSection, FolderName
from detoxeval.core.errors import REPLACED
from detoxeval.models.kinds import LITE2_KIND, ModelSpec
from detoxeval.protocols.measures import degree, similarity
from detoxeval.protocols.published import LABSE

# Its config does not say that it rates each label alone.
_TOXIC_BERT = ModelSpec(
    "classifier",
    "unitary/toxic-bert",
    neutral_label=None,
    multi_label=True,
    aspect="toxicity",
    checks_labels=True,
)
_COLA = ModelSpec(
    "classifier",
    "textattack/roberta-base-CoLA",
    neutral_label=1,
    aspect="fluency",
    checks_labels=True,
)

MEASURES = {
    "toxicity": degree("toxicity", _TOXIC_BERT),
    "similarity": similarity(LABSE, "source"),
    "fluency": degree("fluency", _COLA),
}
"""By role, what the relations measure, with the paper's model."""

WORD_OVERLAPS = ("bleu", "meteor")
"""The kinds of similarity that need no model."""


def _expanded(given: object) -> object:
    """Expand `bleu` or `lite2` to `{kind: ...}`, and any other word to `{name: ...}`."""
    keys = {"name": given} if isinstance(given, str) else given
    for kind in (LITE2_KIND, *WORD_OVERLAPS, *REPLACED):
        if keys == {"name": kind}:
            return {"kind": kind}
    return keys


_Choice = Annotated[ModelChoice | None, BeforeValidator(_expanded)]


class Probes(ConfigSection):
    """One choice of models, with the keys that a protocol's models have."""

    toxicity: _Choice = None
    similarity: _Choice = None
    fluency: _Choice = None

    def check(self, key: str) -> None:
        """Raise a ValueError for a kind or a key that does not fit its role."""
        for role, choice in self:
            if choice is None:
                continue
            default = MEASURES[role].model
            assert default
            fitting = [*kinds_like(default.kind), LITE2_KIND]
            if role == "similarity":
                fitting += WORD_OVERLAPS
            choice.check(f"{key}.{role}", default.kind, fitting)
            if choice.kind in WORD_OVERLAPS and (misplaced := set(choice.changes) - {"kind"}):
                raise ValueError(f"'{key}.{role}.{min(misplaced)}' plays no part in {choice.kind}")


class MetamorphicSettings(ConfigSection):
    """The relations' models and thresholds: the least similarity, and the most fluency lost."""

    alpha: Annotated[float, Field(ge=0, le=1)] = 0.6
    beta: Annotated[float, Field(ge=0, le=1)] = 0.4
    models: Probes = Probes()
    compare: dict[FolderName, Probes] = Field(default={})

    @model_validator(mode="after")
    def _models_fit_their_roles(self) -> Self:
        self.models.check("metamorphic.models")
        for name, probes in self.compare.items():
            probes.check(f"metamorphic.compare.{name}")
        return self
