"""The workflow's steps in the calling process: read, fill the cache, measure, apply formulas."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from detoxeval.analysis.leaderboard import order_languages
from detoxeval.analysis.provenance import score_signature
from detoxeval.analysis.segments import segments_of
from detoxeval.api.settings import Settings
from detoxeval.cache.store import ModelCache
from detoxeval.core.errors import ConfigError
from detoxeval.core.findings import Finding, some
from detoxeval.ingest.named_files import NamedFiles, System
from detoxeval.models.base import Input, Model
from detoxeval.models.folders import FolderDigests
from detoxeval.models.lock import RevisionLock
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.protocols.registry import get_protocol, unused_models
from detoxeval.scoring.inference import fill
from detoxeval.scoring.measuring import apply_metric, lines_of, measure_lines, model_inputs
from detoxeval.scoring.probes import Probe, get_probe, probe_rows


class Engine:
    """`resident` keeps models loaded between calls, and shows no progress bar."""

    def __init__(self, settings: Settings, *, resident: bool = False) -> None:
        self.config, self.cache, self._settings = settings.config, settings.cache, settings
        (name,) = self.config.protocol_names
        self.protocol = get_protocol(name, self.config.model_choices(name))
        self.findings = unused_models(self.config, [self.protocol])
        """Those that are no system's."""
        self._lock = RevisionLock(settings.borrowed_lock or settings.cache / "models.lock")
        self._digests = FolderDigests(settings.cache / "digests.json")
        self.resolver = Resolver(settings.root, self._lock, self._digests)
        self.named = NamedFiles(
            self.config, settings.typed_columns, self._lock.commit, self.findings
        )
        self._resident = resident
        self._loaded: dict[str, Model] = {}

    def read(
        self,
        test_set: str | None,
        references: Sequence[str] | None,
        submissions: Sequence[Path] = (),
    ) -> tuple[pl.DataFrame, list[System]]:
        """The test rows and each submission's outputs."""
        return self.named.accepted(test_set, references or self._settings.references, submissions)

    def languages(self, rows: pl.DataFrame) -> list[str]:
        return order_languages(rows["lang"].unique().to_list(), self.config.language_groups)

    @cached_property
    def models(self) -> dict[str, ResolvedModel]:
        """The protocol's, by role."""
        return {role: self.resolver.resolve(spec) for role, spec in self.protocol.models.items()}

    def signature(self, rows: pl.DataFrame) -> str:
        return score_signature(
            self.protocol, self.models, self._referenced(rows), self.languages(rows)
        )

    def segments(
        self, rows: pl.DataFrame, systems: Iterable[tuple[str, pl.Series]]
    ) -> list[pl.DataFrame]:
        """For test rows, and each system's name and outputs. No model is loaded twice."""
        protocol = self.protocol
        without = [lang for lang in self.languages(rows) if lang not in self._referenced(rows)]
        if protocol.needs_references and without:
            raise ConfigError(
                f"The protocol {protocol.name} needs references, and the test set has none in "
                f"{some(without)}. Use pan2025 or lite."
            )
        answered = [(name, rows.with_columns(output=outputs)) for name, outputs in systems]
        lines = lines_of(pl.concat(own for _, own in answered))
        caches = {
            measure.role: self.filled(self.models[measure.role], model_inputs(measure, lines))
            for measure in protocol.measures.values()
            if measure.role
        }
        # Language by language, as the workflow does: a formula may turn on having references.
        return [
            pl.concat(self._scored(name, part, caches) for _, part in own.group_by("lang")).sort(
                "row"
            )
            for name, own in answered
        ]

    def probe(self, role: str) -> Probe:
        """The metamorphic relations' model for `role`."""
        chosen = self.config.metamorphic.models
        return get_probe(role, chosen, self.config, self.protocol.name, self.resolver)

    def probed(self, probes: Mapping[str, Probe], rows: pl.DataFrame) -> pl.DataFrame:
        """`rows`, which have `source`, `output` and `reference`, with the probes' values."""
        caches = {
            own.model.signature: self.filled(own.model, own.inputs(rows))
            for own in probes.values()
            if own.model
        }
        return probe_rows(probes, rows, lambda model: caches[model.signature])

    def filled(self, model: ResolvedModel, inputs: Iterable[Input]) -> ModelCache:
        self._digests.save()
        if self._settings.borrowed_lock is None:  # A campaign's lock is for its own runs to write.
            self._lock.save()
        cache = ModelCache(self.cache, model.signature)
        if fill(cache, lambda: self.load(model), inputs, model.name, quiet=self._resident).device:
            cache.describe(model.description())
        for path in cache.damaged:
            message = f"{path} was damaged. It is set aside, and its values were made again."
            self.findings.append(Finding("warning", "damaged_cache", message))
        cache.set_aside_damaged()
        return cache

    def load(self, model: ResolvedModel) -> Model:
        loaded = self._loaded.get(model.signature) or model.load(model.fetch(), self.config.device)
        if self._resident:
            self._loaded[model.signature] = loaded
        return loaded

    def _referenced(self, rows: pl.DataFrame) -> list[str]:
        return self.languages(rows.filter(pl.col("references").list.len() > 0))

    def _scored(
        self, team: str, rows: pl.DataFrame, caches: Mapping[str, ModelCache]
    ) -> pl.DataFrame:
        protocol = self.protocol
        measured = {
            name: measure_lines(
                measure,
                lines_of(rows),
                caches[measure.role] if measure.role else None,
                protocol.models[measure.role] if measure.role else None,
            )
            for name, measure in protocol.measures.items()
        }
        scores = {
            name: apply_metric(metric, measured[metric.measure.name]).rename({"score": name})
            for name, metric in protocol.metrics.items()
        }
        return segments_of(team, rows, scores)
