"""The models and word overlaps that give the relations a toxicity, similarity and fluency."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from detoxeval.cache.store import ModelCache
from detoxeval.config.schema import Config
from detoxeval.core.errors import ConfigError, Finding, suggest
from detoxeval.core.scripts import words_of
from detoxeval.core.signatures import signature
from detoxeval.core.specs import LITE_KINDS, ModelSpec
from detoxeval.metamorphic import relations
from detoxeval.metamorphic.config import Probes
from detoxeval.models.base import Input
from detoxeval.models.labels import good_label, is_good, label_names
from detoxeval.models.resolved import (
    ResolvedModel,
    Resolver,
    english_only_warning,
    is_english_only,
    settings_of,
)
from detoxeval.protocols import measures
from detoxeval.protocols.base import Measure, Observations
from detoxeval.protocols.registry import apply_choice, get_protocol
from detoxeval.scoring.measuring import STATUS, measure_lines, model_inputs, reasons_for


def bleu(source: str, output: str) -> float:
    """sacreBLEU's sentence BLEU of the output against the source."""
    return min(1.0, float(_bleu().sentence_score(_spaced(output), [_spaced(source)]).score) / 100)


def meteor(source: str, output: str) -> float:
    """NLTK's METEOR: exact words, Porter stems and, where WordNet is installed, synonyms."""
    from nltk.translate.meteor_score import single_meteor_score

    before, after = (_bleu().tokenizer(_spaced(text)).split() for text in (source, output))
    synonyms = {} if has_wordnet() else {"wordnet": _NoSynonyms()}
    return float(single_meteor_score(before, after, **synonyms))


LEXICAL: dict[str, Callable[[str, str], float]] = {"bleu": bleu, "meteor": meteor}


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


_MULTI_LABEL = "multi_label_classification"


class Probe(BaseModel, frozen=True):
    """A model, or a word overlap, that gives the relations a toxicity, similarity or fluency."""

    role: str
    kind: str
    name: str
    model: ResolvedModel | None = None
    label: int = 0
    opposite: bool = False
    """Whether the value is the chance of any label but `label`."""
    exclusive: bool = True
    """Whether the classifier chooses between its labels, and does not rate each alone."""
    english_only: bool = False

    @property
    def signature(self) -> str:
        model = self.model.signature if self.model else self.name
        return signature(model, self.label, self.opposite)[:8]

    @property
    def measure(self) -> Measure:
        if self.kind in LITE_KINDS:
            return get_protocol(self.kind).measures[self.kind]
        spec = ModelSpec(self.kind, self.name)
        if self.kind == "embedder":
            return measures.similarity(spec, "source")
        if self.kind == "classifier":
            return Measure(
                self.role, self._chances, spec, {"source": ("source",), "output": ("output",)}
            )
        return Measure(self.role, self._counted)

    def inputs(self, rows: pl.DataFrame) -> set[Input]:
        """What its model must compute for `rows`, which have `source`, `output` and `reference`."""
        return model_inputs(self.measure, rows.with_columns(STATUS))

    def values(self, rows: pl.DataFrame, cache: ModelCache | None) -> pl.DataFrame:
        """`truncated`, and the role's columns and reasons, which are null without an output."""
        lines = rows.select("source", "output", "reference", STATUS)
        measured = measure_lines(self.measure, lines, cache, None)
        measured = measured.rename({"cos_source_output": "similarity"}, strict=False)
        absent = pl.repeat(None, measured.height, dtype=pl.Float64, eager=True)
        names = relations.VALUES[self.role]
        values = pl.DataFrame({name: measured.get_column(name, default=absent) for name in names})
        reasons = reasons_for(self.measure, measured)
        given = [reasons[name] for name in relations.REASONS[self.role] if name in reasons]
        return values.hstack([*given, measured["truncated"]])

    def _chances(self, observed: Observations) -> measures.Columns:
        columns = {}
        for text, stored in observed.values.items():
            if self.label >= stored.shape[1]:
                raise _no_such_label(self.role, self.name, self.label, stored.shape[1])
            chances = stored.astype(np.float64)
            chosen = (np.arange(stored.shape[1]) == self.label) != self.opposite
            # Near 1, a 32-bit chance cannot tell two texts apart, but those of its rivals can.
            total = chances.sum(1) if self.exclusive else 1
            columns[f"{self.role}_{text}"] = chances[:, chosen].sum(1) / total
        return columns

    def _counted(self, observed: Observations) -> measures.Columns:
        pairs = observed.lines.select("source", "output").rows()
        scores = {pair: LEXICAL[self.kind](*pair) for pair in set(pairs)}
        return {"similarity": np.array([scores[pair] for pair in pairs])}


def get_probes(config: Config, protocol: str, resolver: Resolver) -> dict[str, Probe]:
    """The config's probe for each role."""
    chosen = config.metamorphic.models
    return {role: get_probe(role, chosen, config, protocol, resolver) for role in relations.MODELS}


def get_probe(
    role: str, chosen: Probes, config: Config, protocol: str, resolver: Resolver
) -> Probe:
    """The probe for one role: the one in `chosen`, or else the default under this protocol."""
    choice = chosen.model_dump(exclude_none=True).get(role, {})
    files = {key: choice[key] for key in ("name", "revision", "tokenizer") if key in choice}
    is_own = protocol in LITE_KINDS and "name" not in choice
    usual = protocol if is_own else relations.MODELS[role].kind
    kind = choice.get("kind", usual)
    allowed = {"kind"} if kind in LEXICAL else {"kind", "name", "revision"}
    if kind != "classifier" and (misplaced := choice.keys() - allowed):
        raise ConfigError(f"'{min(misplaced)}' plays no part in the metamorphic {role} by {kind}.")
    if kind == "bleu":
        return Probe(role=role, kind=kind, name="BLEU")
    if kind == "meteor":
        name = f"METEOR {'with' if has_wordnet() else 'without'} WordNet"
        return Probe(role=role, kind=kind, name=name, english_only=True)
    if kind in LITE_KINDS:
        default = config.configured(kind).models[kind]
        model = resolver.resolve(apply_choice(default, files))
        return Probe(role=role, kind=kind, name=kind, model=model)
    spec = apply_choice(relations.MODELS[role], files)
    # Older checkpoints do not say so in their config.
    multi_label = choice.get("multi_label", spec.name == relations.MODELS["toxicity"].name)
    model = resolver.resolve(spec, **{"multi_label": True} if multi_label else {})
    settings = settings_of(model) | ({"problem_type": _MULTI_LABEL} if multi_label else {})
    english_only = is_english_only(settings)
    labels = _labels(role, choice, spec, settings, model) if kind == "classifier" else {}
    return Probe(
        role=role, kind=kind, name=model.name, model=model, english_only=english_only, **labels
    )


def probe_rows(
    probes: Mapping[str, Probe], rows: pl.DataFrame, cache_of: Callable[[ResolvedModel], ModelCache]
) -> pl.DataFrame:
    """`rows` with `status`, each probe's values, and `truncated`: whether any cut the output."""
    values = [
        probe.values(rows, cache_of(probe.model) if probe.model else None)
        for probe in probes.values()
    ]
    return rows.with_columns(
        STATUS,
        *(column for frame in values for column in frame.drop("truncated")),
        truncated=pl.any_horizontal(frame["truncated"] for frame in values),
    )


def relations_signature(
    probes: Mapping[str, Probe], alpha: float, beta: float, ceiling: float | None = None
) -> str:
    """The string that stands beside every count of violations."""
    fields = {"metamorphic": relations.VERSION, "alpha": alpha, "beta": beta}
    fields |= {} if ceiling is None else {"ceiling": ceiling}
    fields |= {role: probe.signature for role, probe in probes.items()}
    return "|".join(f"{key}:{value}" for key, value in fields.items())


def language_warnings(probes: list[Probe], languages: list[str]) -> list[Finding]:
    """A warning for each probe that is applied to languages that it was not made for."""
    subjects = (
        f"{each.name}, the metamorphic {each.role}," for each in probes if each.english_only
    )
    findings = [
        finding
        for subject in subjects
        for finding in english_only_warning(subject, "metamorphic.models", languages)
    ]
    for kind in sorted({probe.kind for probe in probes} & set(LITE_KINDS)):
        findings += get_protocol(kind).untrained(languages)
    return findings


def _labels(
    role: str,
    choice: Mapping[str, Any],
    spec: ModelSpec,
    settings: Mapping[str, Any],
    model: ResolvedModel,
) -> dict[str, Any]:
    """Which label of a classifier a probe reads, and how: `label`, `opposite` and `exclusive`."""
    folder = model.sources["weights"].fetch()
    names = [name.lower() for name in label_names(folder)]
    exclusive = settings.get("problem_type") != _MULTI_LABEL and len(names) != 1
    label, opposite = choice.get("label"), False
    if label is None and exclusive:
        # Toxicity is the chance of any label but the polite one.
        opposite = role == "toxicity"
        key = f"metamorphic.models.{role}.{'neutral_label' if opposite else 'label'}"
        given = choice.get("neutral_label") if spec.is_replaced else spec.neutral_label
        label = good_label(folder, role, given, model.name, key)
    elif label is None:
        label = _label_rated_alone(role, names)
        if label is None or "neutral_label" in choice:
            raise ConfigError(
                f"'{model.name}' rates each of its labels alone, so the metamorphic {role} needs "
                f"`label`: one of {', '.join(names)}."
            )
    if isinstance(label, str):
        if label.lower() not in names:
            raise ConfigError(f"'{model.name}' has no label '{label}'. {suggest(label, names)}")
        label = names.index(label.lower())
    if names and label >= len(names):
        raise _no_such_label(role, model.name, label, len(names))
    return {"label": label, "opposite": opposite, "exclusive": exclusive}


def _label_rated_alone(role: str, names: list[str]) -> int | None:
    """Of labels that do not exclude each other, the one for toxicity or for fluency as a whole."""
    if role == "toxicity":
        fitting = [at for at, name in enumerate(names) if name in ("toxic", "toxicity")]
    else:
        fitting = [at for at, name in enumerate(names) if is_good(name, role)]
    return fitting[0] if len(fitting) == 1 else None


def _no_such_label(role: str, model: str, label: int, labels: int) -> ConfigError:
    return ConfigError(
        f"The metamorphic {role} reads label {label}, but '{model}' has only 0 to {labels - 1}."
    )
