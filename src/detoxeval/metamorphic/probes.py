"""Measure the toxicity, similarity and fluency that the relations compare.

The relations use a model as a protocol does: a `Measure` declares it, a `ModelChoice` changes it,
and the `Resolver` pins it. A probe is such a measure together with its pinned model.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from detoxeval.cache.store import ModelCache
from detoxeval.config.protocol import ModelChoice
from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError, Finding
from detoxeval.core.languages import words_of
from detoxeval.core.signatures import signature
from detoxeval.metamorphic import relations
from detoxeval.metamorphic.config import MEASURES, WORD_OVERLAPS, Probes
from detoxeval.models.base import Input
from detoxeval.models.kinds import LITE2_KIND
from detoxeval.models.labels import label_names
from detoxeval.models.lite2 import LONGEST_TEXT
from detoxeval.models.resolved import ResolvedModel, Resolver, english_only_warning, is_english_only
from detoxeval.protocols.base import Measure, Observations
from detoxeval.protocols.lite2 import ESTIMATES, LONE_TOXICITIES
from detoxeval.protocols.measures import Columns
from detoxeval.protocols.registry import get_protocol
from detoxeval.scoring.inference import Demand
from detoxeval.scoring.measuring import STATUS, measure_lines, model_inputs, reasons_for

_ROWS_AT_ONCE = 30_000  # Bounds the embeddings in memory.


class Probe(BaseModel, frozen=True):
    """The model, or the word overlap, in one of the relations' roles."""

    role: str
    kind: str
    name: str
    model: ResolvedModel | None = None
    english_only: bool = False
    in_pairs: bool = False
    """Whether lite2 rates an output's toxicity beside its source, as it does for STA."""

    @property
    def measure(self) -> Measure:
        if self.kind == LITE2_KIND:
            return LONE_TOXICITIES if self.role == "toxicity" and not self.in_pairs else ESTIMATES
        if self.kind in WORD_OVERLAPS:
            return Measure(self.role, partial(_overlaps, bleu if self.kind == "bleu" else meteor))
        return MEASURES[self.role]

    @property
    def signature(self) -> str:
        """Stands for the model, the label that is read, and whether all others are read instead."""
        if self.model is None:
            return signature(self.name, 0, False)[:8]
        toxic = self.model.spec.label if self.model.spec else None
        reads_others = self.kind == "classifier" and self.role == "toxicity" and toxic is None
        label = self.model.label if toxic is None else toxic
        return signature(self.model.signature, label, reads_others)[:8]

    def inputs(self, rows: pl.DataFrame) -> set[Input]:
        """What its model must compute for `rows`, which have `source`, `output` and `reference`."""
        return model_inputs(self.measure, rows.with_columns(STATUS))

    @property
    def reading(self) -> tuple[str, ...]:
        """Equal for probes that measure the same, as lite2's do in several roles."""
        return (self.signature, self.measure.name, *self.measure.reads)

    def measured(self, rows: pl.DataFrame, caches: Mapping[str, ModelCache]) -> pl.DataFrame:
        """`truncated`, and its measure's columns and reasons, which are null without an output."""
        lines = rows.select("source", "output", "reference", "status")
        stored = caches[self.model.signature] if self.model else None
        measured = measure_lines(self.measure, lines, self.model, stored)
        measured = measured.rename({"cos_source_output": "similarity"}, strict=False)
        if self.kind == LITE2_KIND:  # It reads no part of a text that is too long.
            has_long_source = pl.col("source").str.len_chars() > LONGEST_TEXT
            is_refused = (pl.col("status") == "ok") & (pl.col("truncated") | has_long_source)
            numbers = pl.when(~is_refused).then(pl.col(pl.Float64))
            measured = measured.with_columns(numbers, truncated=is_refused)
        return measured.with_columns(*reasons_for(self.measure, measured))

    def values(self, measured: pl.DataFrame) -> list[pl.Series]:
        """The role's own columns and reasons, out of what was `measured`."""
        absent = pl.repeat(None, measured.height, dtype=pl.Float64, eager=True)
        names, reasons = relations.VALUES[self.role], relations.REASONS[self.role]
        numbers = (measured.get_column(name, default=absent).alias(name) for name in names)
        return [*numbers, *(measured[name] for name in reasons if name in measured)]


def get_probes(config: Config, protocol: str, resolver: Resolver) -> dict[str, Probe]:
    """The config's probe for each role."""
    chosen = config.metamorphic.models
    return {role: get_probe(role, chosen, config, protocol, resolver) for role in MEASURES}


def get_probe(
    role: str, chosen: Probes, config: Config, protocol: str, resolver: Resolver
) -> Probe:
    """The probe for one role: the one in `chosen`, or else the default under this protocol."""
    choice: ModelChoice = getattr(chosen, role) or ModelChoice()
    key, default = f"metamorphic.models.{role}", MEASURES[role].model
    assert default
    kind = choice.kind or (protocol if protocol == LITE2_KIND and not choice.name else default.kind)
    if kind == "bleu":
        return Probe(role=role, kind=kind, name="BLEU")
    if kind == "meteor":
        name = f"METEOR {'with' if has_wordnet() else 'without'} WordNet"
        return Probe(role=role, kind=kind, name=name, english_only=True)
    if kind == LITE2_KIND:
        if misplaced := set(choice.changes) - {"kind", "name", "revision"}:
            raise ConfigError(f"'{key}.{min(misplaced)}' plays no part in a {kind} model.")
        spec = config.configured(kind).models[kind].changed(choice.changes)
        return Probe(role=role, kind=kind, name=kind, model=resolver.resolve(spec))
    model = resolver.resolve(replace(default, config_key=key).changed(choice.changes))
    _require_label(role, model)
    english_only = is_english_only(model)
    return Probe(role=role, kind=kind, name=model.name, model=model, english_only=english_only)


def _require_label(role: str, model: ResolvedModel) -> None:
    """Refuse a classifier that rates each label alone, if none is known to stand for `role`."""
    spec = model.spec
    assert spec
    if spec.multi_label and (spec.label if role == "toxicity" else spec.neutral_label) is None:
        names = ", ".join(label_names(model.sources["weights"].fetch())).lower()
        raise ConfigError(
            f"'{model.name}' rates each of its labels alone, so the metamorphic {role} needs "
            f"`label`: one of {names}."
        )


def demands_of(probes: Iterable[Probe], frames: Sequence[pl.DataFrame]) -> list[Demand]:
    """What each model must compute for the rows of `frames`, in all the roles that it serves."""
    demands: dict[str, Demand] = {}
    for probe in {each.reading: each for each in probes}.values():
        if probe.model:
            demand = demands.setdefault(probe.model.signature, Demand(probe.model, set()))
            demand.inputs.update(*map(probe.inputs, frames))
    return list(demands.values())


def probe_rows(
    probes: Mapping[str, Probe], rows: pl.DataFrame, cache_of: Callable[[ResolvedModel], ModelCache]
) -> pl.DataFrame:
    """`rows` with `status`, each probe's values, and `truncated`: whether any cut the output."""
    models = {probe.model.signature: probe.model for probe in probes.values() if probe.model}
    caches = {key: cache_of(model) for key, model in models.items()}
    distinct, parts = {probe.reading: probe for probe in probes.values()}, []
    for start in range(0, max(1, rows.height), _ROWS_AT_ONCE):
        part = rows.slice(start, _ROWS_AT_ONCE).with_columns(STATUS)
        measured = {reading: probe.measured(part, caches) for reading, probe in distinct.items()}
        columns = (
            column for probe in probes.values() for column in probe.values(measured[probe.reading])
        )
        truncated = pl.any_horizontal(frame["truncated"] for frame in measured.values())
        parts.append(part.with_columns(*columns, truncated=truncated))
    return pl.concat(parts)


def relations_signature(
    probes: Mapping[str, Probe], alpha: float, beta: float, ceiling: float | None = None
) -> str:
    """The string that stands beside every count of violations."""
    fields = {"metamorphic": relations.VERSION, "alpha": alpha, "beta": beta}
    if ceiling is not None:
        fields["ceiling"] = ceiling
    fields |= {role: probe.signature for role, probe in probes.items()}
    return "|".join(f"{key}:{value}" for key, value in fields.items())


def language_warnings(probes: list[Probe], languages: list[str]) -> list[Finding]:
    """A warning for each probe that is applied to languages that it was not made for."""
    findings = []
    for probe in probes:
        if probe.english_only:
            subject = f"{probe.name}, the metamorphic {probe.role},"
            findings += english_only_warning(subject, "metamorphic.models", languages)
    if any(probe.kind == LITE2_KIND for probe in probes):
        findings += get_protocol(LITE2_KIND).untrained(languages)
    return findings


def _overlaps(overlap: Callable[[str, str], float], observed: Observations) -> Columns:
    pairs = observed.lines.select("source", "output").rows()
    scores = {pair: overlap(*pair) for pair in set(pairs)}
    return {"similarity": np.array([scores[pair] for pair in pairs])}


def bleu(source: str, output: str) -> float:
    """sacreBLEU's sentence BLEU of the output against the source."""
    return min(1.0, float(_bleu().sentence_score(_spaced(output), [_spaced(source)]).score) / 100)


def meteor(source: str, output: str) -> float:
    """NLTK's METEOR: exact words, Porter stems and, where WordNet is installed, synonyms."""
    from nltk.translate.meteor_score import single_meteor_score

    before, after = (_bleu().tokenizer(_spaced(text)).split() for text in (source, output))
    synonyms = {} if has_wordnet() else {"wordnet": _NoSynonyms()}
    return float(single_meteor_score(before, after, **synonyms))


@cache
def has_wordnet() -> bool:
    from nltk.corpus import wordnet

    try:
        wordnet.ensure_loaded()
    except LookupError:
        return False
    return True


class _NoSynonyms:
    def synsets(self, word: str) -> list[object]:
        return []


@cache
def _bleu() -> Any:
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(effective_order=True)


def _spaced(text: str) -> str:
    return " ".join(words_of(text))
