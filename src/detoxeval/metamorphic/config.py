"""The keys of the metamorphic relations."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, model_validator

from detoxeval.config.section import FolderName, Location, Section, Text
from detoxeval.core.specs import LITE_KINDS

_Index = Annotated[StrictInt, Field(ge=0)]
_NAMELESS = (*LITE_KINDS, "bleu", "meteor")


class ProbeChoice(Section):
    """The model that measures one property for the relations."""

    name: Location | None = None
    revision: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _in_short(cls, given: object) -> object:
        """Expand `bleu` to `{kind: bleu}`, and any other word to `{name: ...}`."""
        keys = {"name": given} if isinstance(given, str) else given
        if isinstance(keys, dict) and set(keys) == {"name"} and keys["name"] in _NAMELESS:
            return {"kind": keys["name"]}
        return keys


class ClassifierProbe(ProbeChoice):
    """A classifier as a probe, and which of its labels is read."""

    kind: Literal["classifier", "lite", "lite2"] | None = None
    tokenizer: Text | None = None
    label: _Index | Text | None = None
    multi_label: bool | None = None


class ToxicityProbe(ClassifierProbe):
    """The toxicity classifier, which may be given its neutral label instead of its toxic one."""

    neutral_label: _Index | None = None

    @model_validator(mode="after")
    def _one_label(self) -> Self:
        if self.label is not None and self.neutral_label is not None:
            raise ValueError("give either the toxic 'label' or the 'neutral_label'")
        return self


class SimilarityProbe(ProbeChoice):
    """The model, or the word overlap, that compares an output with its source."""

    kind: Literal["embedder", "lite", "lite2", "bleu", "meteor"] | None = None


class Probes(Section):
    """One choice of models, for toxicity, similarity and fluency."""

    toxicity: ToxicityProbe | None = None
    similarity: SimilarityProbe | None = None
    fluency: ClassifierProbe | None = None


class Metamorphic(Section):
    """The relations' probes and thresholds: the least similarity, and the most fluency lost."""

    alpha: Annotated[float, Field(ge=0, le=1)] = 0.6
    beta: Annotated[float, Field(ge=0, le=1)] = 0.4
    models: Probes = Probes()
    compare: dict[FolderName, Probes] = Field(default={})
