"""The one path from rows to segments, which a campaign's jobs, the commands and the API all take.

Rows are test rows with a system's `output`. `demand` says what the cache must hold for them,
`measure` looks that up, `score_metric` applies a formula, and `join_segments` puts the metrics
side by side. A campaign runs each step as its own job, and `segments` runs them in turn.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from detoxeval.cache.store import ModelCache
from detoxeval.core.errors import ConfigError, ModelError
from detoxeval.core.findings import some
from detoxeval.models.resolved import ResolvedModel
from detoxeval.protocols.base import JOINT
from detoxeval.protocols.registry import ConfiguredProtocol
from detoxeval.scoring.inference import Demand
from detoxeval.scoring.measuring import (
    lines_of,
    measure_lines,
    model_inputs,
    reasons_for,
    score_metric,
)

TEXTS = ("source", "output", "reference")


@dataclass(frozen=True)
class BoundProtocol:
    """A protocol with its models pinned to files, and the cache that holds their values."""

    protocol: ConfiguredProtocol
    models: Mapping[str, ResolvedModel]
    """The model in each role."""
    cache: Path

    def signature(self, referenced: Sequence[str], languages: Sequence[str]) -> str:
        """The string beside every number. Like sacreBLEU's, it is short enough for a caption."""
        protocol = self.protocol
        fields = {
            "protocol": protocol.name + "+modified" * protocol.modified,
            "v": protocol.definition.version,
        }
        for role, model in self.models.items():
            label = protocol.models[role].neutral_label
            fields[role] = model.signature[:8] + f".{label}" * bool(label)
        references = "all" if referenced == languages else "some" if referenced else "none"
        return "|".join(f"{key}:{value}" for key, value in (*fields.items(), ("refs", references)))

    def demand(self, role: str, rows: pl.DataFrame) -> Demand:
        """What the model in `role` must have computed before `rows` can be measured."""
        return Demand(self.models[role], model_inputs(self.protocol.measures[role], lines_of(rows)))

    def measure(self, name: str, rows: pl.DataFrame) -> pl.DataFrame:
        """A line for each of the rows' references, with the columns of the measure `name`."""
        model = self.models.get(name)
        cache = ModelCache(self.cache, model.signature) if model else None
        spec = self.protocol.models.get(name)
        return measure_lines(self.protocol.measures[name], lines_of(rows), cache, spec)

    def segments(self, team: str, rows: pl.DataFrame) -> pl.DataFrame:
        """The scored rows of one system, once each `demand` has been met."""
        # Language by language, as in a campaign, since a formula may look at a whole column.
        measured = {
            name: self.measure(name, rows).partition_by("lang") for name in self.protocol.measures
        }
        scores = {
            name: [score_metric(metric, lines) for lines in measured[metric.measure.name]]
            for name, metric in self.protocol.metrics.items()
        }
        return join_segments(self.protocol, team, rows, scores)

    def reasons(self, rows: pl.DataFrame) -> list[pl.Series]:
        """The measures' reasons for each row, by its first reference, once it has been scored."""
        first = rows.with_columns(pl.col("references").list.head(1))
        return [
            column
            for name, measure in self.protocol.measures.items()
            for column in reasons_for(measure, self.measure(name, first))
        ]


def join_segments(
    protocol: ConfiguredProtocol,
    team: str,
    rows: pl.DataFrame,
    scores: Mapping[str, Sequence[pl.DataFrame]],
) -> pl.DataFrame:
    """One system's segments, from its rows and, by metric, its scores in each language."""
    rows = rows.with_columns(truncated=False)
    for metric, by_language in scores.items():
        scored = pl.concat(by_language).sort("row")
        truncated = pl.col("truncated") | scored["truncated"]
        rows = rows.with_columns(scored["status"], scored[metric], truncated)
    segments = rows.with_columns(
        protocol.joint, team=pl.lit(team), reference=pl.col("references").list.first()
    )
    if not segments[JOINT].is_finite().fill_null(False).all():
        raise ModelError(f"The joint formula of {protocol.name} gives no number for some rows.")
    return segments.select(segments_schema(protocol).names())


def segments_schema(protocol: ConfiguredProtocol) -> pl.Schema:
    """The columns of segments. `truncated` is for the audit, and only partitions publish it."""
    return pl.Schema(
        dict.fromkeys(("team", "lang"), pl.String)
        | {"row": pl.Int64}
        | dict.fromkeys((*TEXTS, "status"), pl.String)
        | dict.fromkeys(protocol.scores, pl.Float64)
        | {"truncated": pl.Boolean}
    )


def referenced_languages(rows: pl.DataFrame, languages: Sequence[str]) -> list[str]:
    """Those of `languages` in which the test rows have references."""
    present = set(rows.filter(pl.col("references").list.len() > 0)["lang"])
    return [lang for lang in languages if lang in present]


def require_references(
    protocol: ConfiguredProtocol, test_set: str, referenced: Sequence[str], languages: Sequence[str]
) -> None:
    """Refuse a test set that lacks references which the protocol needs."""
    without = [lang for lang in languages if lang not in referenced]
    if without and protocol.needs_references:
        metrics = [name for name, metric in protocol.metrics.items() if metric.needs_references]
        raise ConfigError(
            f"The protocol {protocol.name} needs references for {some(metrics)}, and {test_set} "
            f"has none in {some(without)}. Give them, or use pan2025 or lite2, which need none."
        )
