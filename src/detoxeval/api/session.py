"""Scoring in the calling process, by the same steps as a campaign's jobs."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import polars as pl

from detoxeval.api.settings import Settings
from detoxeval.cache.store import ModelCache
from detoxeval.core.errors import Finding
from detoxeval.ingest.named_files import NamedFiles
from detoxeval.ingest.submissions import Submission
from detoxeval.ingest.testsets import SCORED_COLUMNS
from detoxeval.ingest.trees import Upload
from detoxeval.metamorphic.probes import (
    Probe,
    demands_of,
    get_probe,
    get_probes,
    language_warnings,
    probe_rows,
    relations_signature,
)
from detoxeval.metamorphic.relations import judged
from detoxeval.models.base import Input, Model
from detoxeval.models.folders import FolderDigests
from detoxeval.models.hub import RevisionLock
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.scoring.bound_protocol import (
    BoundProtocol,
    reference_counts,
    referenced_languages,
    refuse_winning_silence,
    require_references,
    require_tokenizers,
)
from detoxeval.scoring.inference import Demand, fill_cache
from detoxeval.standings.audit import truncations
from detoxeval.standings.leaderboard import order_languages
from detoxeval.standings.standings import Origin
from detoxeval.workspace import layout
from detoxeval.workspace.folder import stores_of

NO_REFERENCE = pl.lit(None, pl.String).alias("reference")


class Session:
    """One protocol with its settings, its cache and the findings so far.

    `resident` keeps models loaded between calls, and shows no progress bar.
    """

    def __init__(self, settings: Settings, *, resident: bool = False) -> None:
        self.config, self.cache, self._settings = settings.config, settings.cache, settings
        self.protocol = self.config.configured(self.config.protocol_names[0], settings.root)
        self.findings = self.config.unused_settings()
        """The findings that concern no one system, such as those on the test set."""
        lock = RevisionLock(settings.borrowed_lock or settings.cache / "models.lock")
        self.resolver = Resolver(
            settings.root, lock, FolderDigests(settings.cache / layout.DIGESTS)
        )
        self.named = NamedFiles(self.config, settings.typed_columns, lock.commit, self.findings)
        self._resident = resident
        self._loaded: dict[str, Model] = {}

    def with_only(self, score: str) -> "Session":
        """A session that shares the loaded models, and has no side metric but `score`."""
        narrow, beside = copy(self), self.protocol.side_metrics
        kept = [metric for metric in beside if metric.name == score]
        narrow.protocol = replace(self.protocol, side_metrics=kept)
        vars(narrow).pop("_models", None)
        return narrow

    def read(
        self, test_set: str | None, references: Sequence[str] | None, uploads: Sequence[Upload] = ()
    ) -> tuple[pl.DataFrame, list[Submission]]:
        """The test rows, and each upload as a submission, which may be refused."""
        if self._settings.other_references and not (references and test_set):
            message = (
                "The config's `references` are not used, since they are for a test set that is "
                "not named here. Give that as --test-set."
            )
            self.findings.append(Finding("warning", "unused_setting", message))
        return self.named.read(test_set, references or self._settings.references, uploads)

    def languages(self, rows: pl.DataFrame) -> list[str]:
        """The languages that `rows` have, in the order of every table."""
        return order_languages(rows["lang"].unique().to_list(), self.config.language_groups)

    @property
    def scoring(self) -> BoundProtocol:
        return BoundProtocol(self.protocol, self._models, self.cache)

    def origin(self, rows: pl.DataFrame) -> Origin:
        """Where the scores on these test rows come from."""
        languages, counts, scoring = self.languages(rows), reference_counts(rows), self.scoring
        signature = scoring.signature(referenced_languages(rows, languages), languages)
        beside = scoring.side_signatures({lang: counts[lang] for lang in languages})
        return Origin("Automatic metrics", self.protocol.label, signature, self.protocol, beside)

    def segments(
        self, rows: pl.DataFrame, systems: Iterable[tuple[str, pl.Series]]
    ) -> list[pl.DataFrame]:
        """Each system's scored rows, given its name and outputs. No model is loaded twice."""
        languages = self.languages(rows)
        require_references(
            self.protocol, "the test set", referenced_languages(rows, languages), languages
        )
        require_tokenizers(self.protocol, languages)
        rows, scoring = rows.select(SCORED_COLUMNS), self.scoring
        self.findings += [
            new for new in scoring.language_warnings(languages) if new not in self.findings
        ]
        answered = [(name, rows.with_columns(output=outputs)) for name, outputs in systems]
        for role, model in scoring.models.items():
            self.filled(
                model, scoring.demand(role, pl.concat(frame for _, frame in answered)).inputs
            )
        scored = [scoring.segments(name, frame) for name, frame in answered]
        refuse_winning_silence(self.protocol, pl.concat(scored))
        return scored

    def apply_relations(
        self, rows: pl.DataFrame, systems: Mapping[str, pl.Series], ceiling: float | None = None
    ) -> tuple[pl.DataFrame, str]:
        """The rows as in `metamorphic/segments.parquet`, with `truncated`, and the signature."""
        self.findings += language_warnings(list(self.probes.values()), self.languages(rows))
        rows = rows.with_columns(reference=pl.col("references").list.first())
        answered = (
            rows.with_columns(team=pl.lit(name), output=texts) for name, texts in systems.items()
        )
        alpha, beta = self.config.metamorphic.alpha, self.config.metamorphic.beta
        values = self.probed(self.probes, pl.concat(answered))
        self.findings += [finding for _, finding in truncations(values)]
        signature = relations_signature(self.probes, alpha, beta, ceiling)
        return judged(values, alpha, beta, ceiling).with_columns(values["truncated"]), signature

    @cached_property
    def probes(self) -> dict[str, Probe]:
        """The metamorphic relations' three models, by role."""
        return get_probes(self.config, self.protocol.name, self.resolver)

    def probe(self, role: str) -> Probe:
        """The metamorphic relations' model for `role`."""
        chosen = self.config.metamorphic.models
        return get_probe(role, chosen, self.config, self.protocol.name, self.resolver)

    def probed(self, probes: Mapping[str, Probe], rows: pl.DataFrame) -> pl.DataFrame:
        """`rows`, which have `source`, `output` and `reference`, with the probes' values."""
        caches = {
            demand.model.signature: self.filled(demand.model, demand.inputs)
            for demand in demands_of(probes.values(), [rows])
        }
        return probe_rows(probes, rows, lambda model: caches[model.signature])

    def filled(self, model: ResolvedModel, inputs: Iterable[Input]) -> ModelCache:
        """The model's cache, once it holds every input."""
        self.resolver.digests.save()
        if self._settings.borrowed_lock is None:  # A campaign's lock is for its own runs to write.
            self.resolver.lock.save()
        demand = Demand(model, set(inputs))
        stores = stores_of(self._settings.root, self.cache)
        if (root := stores.root_of(model)) == stores.kept:
            stores.rescue(model)
        _, damaged = fill_cache(demand, root, self.load, quiet=self._resident)
        for path in damaged:
            message = f"{path} was damaged. It is set aside, and its values were made again."
            self.findings.append(Finding("warning", "damaged_cache", message))
        return ModelCache(root, model.signature)

    def load(self, model: ResolvedModel) -> Model:
        """Fetch and load a model. A resident session does so only once."""
        if model.signature in self._loaded:
            return self._loaded[model.signature]
        loaded = model.load(model.fetch(self._settings.cache / layout.VERIFIED), self.config.device)
        if self._resident:
            self._loaded[model.signature] = loaded
        return loaded

    @cached_property
    def _models(self) -> dict[str, ResolvedModel]:
        return self.resolver.resolve_all(self.protocol.models)
