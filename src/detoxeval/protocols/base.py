"""The shape of a protocol: models give values, measures name them, and formulas combine them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from detoxeval.core.errors import ConfigError
from detoxeval.models.kinds import ModelSpec

JOINT = "j"
"""The column of the joint score, by which teams are ranked."""
REASONS = "reasons.json"
"""The column that has a measure's reasons for a row, as a JSON object. Null if it gives none."""

LOWER_IS_BETTER = " (lower is better)"

NAME_PATTERN = r"[A-Za-z][A-Za-z0-9_-]*"
"""The names that a metric or a measure may have. Each is a column, a file's name and a wildcard."""

Aspect = Literal["toxicity", "content", "fluency"]
"""What judges and people are asked about."""

# The other columns of the tables in which a metric gets one.
_TAKEN_NAMES = (
    "team lang row id source output reference references status truncated protocol rows empty "
    "missing name kind unranked rank number best signature column metric other better severity "
    f"code message reason item {JOINT}"
)


@dataclass(frozen=True)
class Observations:
    """What a measure works on. There is one line for each output and each of its references."""

    lines: pl.DataFrame
    """`lang`, `source`, `output` and `reference`, which may be null."""
    values: Mapping[str, NDArray[np.float32]]
    """For each name in the measure's `reads`, the model's row per line. NaN if it had no text."""
    spec: ModelSpec | None
    """The model that gave the values, which a user may have replaced."""


@dataclass(frozen=True, eq=False)
class Measure:
    """Turns texts, and any model's values for them, into named columns of numbers.

    Its name is also the role under which the config's `models` replaces its model.
    """

    name: str
    columns: Callable[[Observations], Mapping[str, ArrayLike]]
    model: ModelSpec | None = None
    reads: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each input that the model is asked about, as the columns of text that make it up."""
    _: KW_ONLY
    reasons: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Columns that say why a line got its numbers, as formulas over those and the texts."""
    strips: bool = False
    """Whether white space is taken off the ends of an output first."""
    whole_rows: bool = False
    """Whether it gets a line for each row instead, answered or not, with all its `references`."""

    def __post_init__(self) -> None:
        _check_name(self.name, "measure")
        if bool(self.model) != bool(self.reads):
            raise ConfigError(f"The measure '{self.name}' needs both a model and `reads`, or none.")


@dataclass(frozen=True)
class Corpus:
    """How rows become a language's figure, for a metric whose figure is not their mean."""

    counts: tuple[str, ...]
    """The measure's columns that are summed over the rows."""
    score: Callable[[Sequence[int]], float]
    """The figure, from those sums."""
    signature: Callable[[str, int | None], str]
    """Given a language, and how many references its rows have, or None if that varies."""


@dataclass(frozen=True, eq=False)
class Metric:
    """One number for each row: a formula over the columns of a measure."""

    name: str
    measure: Measure
    formula: pl.Expr
    _: KW_ONLY
    meaning: str = ""
    """A few words for the axis of a figure, such as 'meaning kept'."""
    higher_is_better: bool = True
    worst: float = 0.0
    """What an empty or missing output gets."""
    needs_references: bool = False
    aspect: Aspect | None = None
    """The question whose verdicts can take its place, and whose labels it is measured against."""
    official_heading: str | None = None
    """Its heading in a task's own evaluator, if that is not its name in capitals."""
    title: str | None = None
    """Its heading in our tables, if that is not its name in capitals."""
    decimals: int = 3
    settings: str = ""
    """What a user chose about it, as fields of a signature."""
    is_function: bool = False
    """Whether it is a user's plain function, whose answers may score below `worst`."""
    corpus: Corpus | None = None
    depends: Sequence[str | PathLike[str]] | None = None
    """The files that a user's own metric reads. Until they are declared, each run computes it."""

    def __post_init__(self) -> None:
        _check_name(self.name, "metric")
        if self.name.lower() in _TAKEN_NAMES.split():
            raise ConfigError(
                f"A metric cannot be named '{self.name}': the tables have that column."
            )
        if not self.higher_is_better and self.worst == 0:
            raise ConfigError(f"Lower is better in '{self.name}', so it needs a `worst` above 0.")

    @property
    def heading(self) -> str:
        direction = "" if self.higher_is_better else LOWER_IS_BETTER
        return (self.title or self.name.upper()) + direction

    @property
    def counts(self) -> tuple[str, ...]:
        """The columns that travel with its scores until the rows are summarised."""
        return self.corpus.counts if self.corpus else ()


@dataclass(frozen=True, eq=False)
class Protocol:
    """A way of scoring: its metrics, and the formula that joins them into a row's one score."""

    name: str
    metrics: Sequence[Metric]
    joint: pl.Expr
    """A formula over the metrics' names. Higher is better, and a row without an output gets 0."""
    _: KW_ONLY
    version: str = "1"
    """The version of the formulas and the measures, which stands for them in the signature."""
    caveat: str | None = None
    """A warning that is shown after its name in every output."""
    languages: Sequence[str] | None = None
    """Those that its models were trained on, if that is known. Any other draws a finding."""

    def __post_init__(self) -> None:
        _check_name(self.name, "protocol")
        names = {metric.name for metric in self.metrics}
        if not names or set(self.joint.meta.root_names()) - names:
            raise ConfigError(f"The joint formula of {self.name} must be over its own metrics.")


def _check_name(name: str, what: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ConfigError(f"A {what} cannot be named {name!r}: use letters, digits, '_' and '-'.")
