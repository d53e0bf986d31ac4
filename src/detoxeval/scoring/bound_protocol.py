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
from detoxeval.core.errors import ConfigError, Finding, ModelError, some
from detoxeval.models.resolved import (
    ResolvedModel,
    english_only_warning,
    is_english_only,
)
from detoxeval.protocols.base import JOINT, REASONS, Corpus
from detoxeval.protocols.registry import COMPARING_METRICS, PROTOCOLS, ConfiguredProtocol
from detoxeval.scoring.inference import Demand
from detoxeval.scoring.measuring import (
    as_json,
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
            "protocol": f"{protocol.name}+modified" if protocol.modified else protocol.name,
            "v": protocol.definition.version,
        }
        if code := PROTOCOLS.code_digest(protocol.name):
            fields["code"] = code[:8]
        for role, model in self.models.items():
            if role not in protocol.side_roles:
                fields[role] = model.signature[:8] + (f".{model.label}" if model.label else "")
        fields["refs"] = "all" if referenced == languages else "some" if referenced else "none"
        return "|".join(f"{key}:{value}" for key, value in fields.items())

    def side_signatures(self, references: Mapping[str, int | None]) -> dict[str, str]:
        """Each side metric's own signature, given the test set's `reference_counts`."""
        signatures = {}
        for metric in self.protocol.side_metrics:
            fields = [metric.settings]
            if model := self.models.get(metric.measure.name):
                options = (f"{key}:{value}" for key, value in model.options.items())
                fields += [f"model:{model.name}", model.signature[:8], *options]
            if metric.corpus:
                fields.append(_by_language(metric.corpus, references))
            signatures[metric.name] = "|".join(filter(None, fields))
        return signatures

    def language_warnings(self, languages: Sequence[str]) -> list[Finding]:
        """Findings on the languages that the protocol or a side metric's model is not made for."""
        findings = self.protocol.untrained(languages)
        for role in sorted(self.protocol.side_roles & self.protocol.replaced_roles):
            subject = f"{self.models[role].name}, the model of {role},"
            warning = english_only_warning(subject, f"models.{role}", languages)
            if warning and is_english_only(self.models[role]):
                findings += warning
        return findings

    def demand(self, role: str, rows: pl.DataFrame) -> Demand:
        """What the model in `role` must have computed before `rows` can be measured."""
        measure = self.protocol.measures[role]
        return Demand(self.models[role], model_inputs(measure, lines_of(rows, measure)))

    def measure(self, name: str, rows: pl.DataFrame) -> pl.DataFrame:
        """A line for each of the rows' references, with a measure's columns and `REASONS`."""
        measure = self.protocol.measures[name]
        lines = self.measured(name, lines_of(rows, measure))
        if not measure.reasons:
            return lines
        return lines.with_columns(as_json(reasons_for(measure, lines)))

    def measured(self, name: str, lines: pl.DataFrame) -> pl.DataFrame:
        """`measure`, for rows that have been made lines."""
        model = self.models.get(name)
        cache = ModelCache(self.cache, model.signature) if model else None
        return measure_lines(self.protocol.measures[name], lines, model, cache)

    def segments(self, team: str, rows: pl.DataFrame) -> pl.DataFrame:
        """The scored rows of one system, once the cache holds each `demand`."""
        # Language by language, as in a campaign, since a formula may look at a whole column.
        rows = rows.with_columns(team=pl.lit(team))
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
            for column in reasons_for(measure, self.measured(name, lines_of(first, measure)))
        ]


def join_segments(
    protocol: ConfiguredProtocol,
    team: str,
    rows: pl.DataFrame,
    scores: Mapping[str, Sequence[pl.DataFrame]],
) -> pl.DataFrame:
    """One system's segments, from its rows and, by metric, its scores in each language."""
    rows = rows.with_columns(pl.lit(None, pl.String).alias(REASONS), truncated=False)
    for metric, by_language in scores.items():
        scored = pl.concat(by_language).sort("row")
        truncated = pl.col("truncated") | scored["truncated"]
        columns = scored.select("status", metric, *protocol.metrics[metric].counts)
        rows = rows.with_columns(*columns, truncated)
        if REASONS in scored:
            rows = rows.with_columns(pl.coalesce(REASONS, scored[REASONS]))
    segments = rows.with_columns(
        protocol.joint, team=pl.lit(team), reference=pl.col("references").list.first()
    )
    if not segments[JOINT].is_finite().fill_null(False).all():
        raise ModelError(f"The joint formula of {protocol.name} gives no number for some rows.")
    return segments.select(segments_schema(protocol).names())


def segments_schema(protocol: ConfiguredProtocol) -> pl.Schema:
    """The columns of segments, of which the last are the protocol's `working_columns`."""
    return pl.Schema(
        dict.fromkeys(("team", "lang"), pl.String)
        | {"row": pl.Int64}
        | dict.fromkeys((*TEXTS, "status"), pl.String)
        | dict.fromkeys(protocol.scores, pl.Float64)
        | dict.fromkeys(protocol.working_columns, pl.Int32)
        | {"truncated": pl.Boolean, REASONS: pl.String}
    )


def refuse_winning_silence(protocol: ConfiguredProtocol, segments: pl.DataFrame) -> None:
    """Refuse segments in which an empty or missing output scores better than some answer."""
    if (segments["status"] == "ok").all():
        return
    for metric in (metric for metric in protocol.side_metrics if metric.is_function):
        values = segments[metric.name]
        extreme = values.min() if metric.higher_is_better else values.max()
        if extreme != metric.worst:
            raise ConfigError(
                f"The metric '{metric.name}' gives an answer {extreme!r}, and an empty or missing "
                f"output {metric.worst!r}, so silence would win. Set 'metrics.{metric.name}.worst' "
                "to the worst value that it can have."
            )


def reference_counts(rows: pl.DataFrame) -> dict[str, int | None]:
    """By language, how many references each test row has, or None if that varies."""
    number = pl.col("references").list.len()
    same = pl.when(number.n_unique() == 1).then(number.first())
    return dict(rows.group_by("lang", maintain_order=True).agg(same).iter_rows())


def _by_language(corpus: Corpus, references: Mapping[str, int | None]) -> str:
    """A corpus score's signature, or each of several with the languages that have it."""
    languages: dict[str, list[str]] = {}
    for lang, number in references.items():
        languages.setdefault(corpus.signature(lang, number), []).append(lang)
    if len(languages) == 1:
        return next(iter(languages))
    return " and ".join(f"{text} ({', '.join(codes)})" for text, codes in languages.items())


def referenced_languages(rows: pl.DataFrame, languages: Sequence[str]) -> list[str]:
    """Those of `languages` in which the test rows have references."""
    present = set(rows.filter(pl.col("references").list.len() > 0)["lang"])
    return [lang for lang in languages if lang in present]


def require_tokenizers(protocol: ConfiguredProtocol, languages: Sequence[str]) -> None:
    """Refuse a language that a corpus score cannot split into words, before any model runs."""
    for corpus in (metric.corpus for metric in protocol.metrics.values() if metric.corpus):
        for lang in languages:
            corpus.signature(lang, None)  # It names the tokenizer, and so has to load it.


def require_references(
    protocol: ConfiguredProtocol, test_set: str, referenced: Sequence[str], languages: Sequence[str]
) -> None:
    """Refuse a test set that lacks references which the protocol needs."""
    without = [lang for lang in languages if lang not in referenced]
    if without and protocol.needs_references:
        metrics = [name for name, metric in protocol.metrics.items() if metric.needs_references]
        subject = f"The protocol {protocol.name} needs references for {some(metrics)}"
        way_out = "use pan2025 or lite2, which need none"
        if metrics[0] in COMPARING_METRICS:
            subject = f"The metric {metrics[0]} needs references"
            way_out = f"write `metrics: {{{metrics[0]}: {{against: source}}}}` in a config"
        raise ConfigError(
            f"{subject}, and {test_set} has none in {some(without)}. Give them, or {way_out}."
        )
