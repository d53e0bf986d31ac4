"""The two shapes of a system, a rule and a generator, and its outputs as a submission."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import polars as pl

from detoxeval.cache.store import input_key
from detoxeval.cache.upkeep import Stores
from detoxeval.config.schema import Limits
from detoxeval.core.errors import ConfigError, Finding, count, some
from detoxeval.core.signatures import signature
from detoxeval.models.base import Input
from detoxeval.models.generation import STATES
from detoxeval.models.resolved import ResolvedModel
from detoxeval.scoring.inference import uncached


class Outputs(NamedTuple):
    """What a system wrote for a test set."""

    digest: str
    maker: dict[str, object]
    """What run.json says of the system."""
    rows: Callable[[], pl.DataFrame]
    """The test rows with `output` and `state`. A rule is applied only if this is called."""


@dataclass(frozen=True)
class Rule:
    """A system that is a function of the text."""

    identity: str
    """A text that changes whenever the outputs would."""
    languages: list[str]
    apply: Callable[[str, str], str]
    """The function from a source and its language to the output."""
    model: ClassVar[None] = None

    def outputs(self, rows: pl.DataFrame, stores: Stores, limits: Limits) -> Outputs:
        def applied() -> pl.DataFrame:
            texts = [self.apply(*row) for row in rows.select("source", "lang").rows()]
            return rows.with_columns(output=pl.Series(texts, dtype=pl.String), state=pl.lit("ok"))

        return Outputs(signature(self.identity, self.languages), {"rule": self.identity}, applied)


@dataclass(frozen=True)
class Generated:
    """A system whose outputs an inference job writes."""

    model: ResolvedModel
    cues: Mapping[str, str]
    """For each language that it answers, what it is told besides the source."""
    cannot_write: str | None = None
    """The error if an output is missing, for a system of which only the stored ones may serve."""

    @property
    def languages(self) -> list[str]:
        return list(self.cues)

    def inputs(self, rows: pl.DataFrame) -> list[Input]:
        """The model's input for each row: the source, and the cue of its language."""
        return [(source, self.cues[lang]) for source, lang in rows.select("source", "lang").rows()]

    def outputs(self, rows: pl.DataFrame, stores: Stores, limits: Limits) -> Outputs | None:
        """The stored outputs, cut to the limit of characters. None until every row has one."""
        stored, inputs = stores.of(self.model), self.inputs(rows)
        if uncached(stored, inputs):
            if self.cannot_write:
                raise ConfigError(self.cannot_write)
            return None
        values = stored.read([input_key(texts) for texts in inputs])
        # One runaway row must not have the whole file refused.
        endless = pl.col("output").str.len_chars() > limits.text_characters
        made = rows.hstack(
            pl.DataFrame(values.tolist(), ["output", "state"], orient="row")
        ).with_columns(
            pl.col("output").str.head(limits.text_characters),
            state=pl.when(endless).then(pl.lit("cut_off")).otherwise("state"),
        )
        digest = signature(made.select("row", "output", "state").rows())
        return Outputs(digest, self.model.description(), lambda: made)


System = Rule | Generated


def failures(rows: pl.DataFrame) -> Iterator[Finding]:
    """A finding for each language and each way in which a system gave no output."""
    failed = rows.filter(pl.col("state") != "ok").group_by("lang", "state", maintain_order=True)
    for lang, state, numbers in failed.agg("row").iter_rows():
        message = f"{count(len(numbers), 'row')} {STATES[state]} (test rows {some(numbers)})."
        yield Finding("warning", "generation_failed", message, lang, numbers[0])
