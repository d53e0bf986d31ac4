"""The relations on one board: what their models must compute, and their files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Self

import polars as pl
from rich.console import Console

from detoxeval.assessments.base import Assessment, Edition, Files, TableReader, under
from detoxeval.cache.store import ModelCache
from detoxeval.config.schema import Config, Phase
from detoxeval.core.files import RESULTS_FORMAT
from detoxeval.core.parquet import to_parquet
from detoxeval.human.labels import beside_labels
from detoxeval.metamorphic import tables, violations
from detoxeval.metamorphic.probes import (
    Probe,
    get_probe,
    get_probes,
    language_warnings,
    probe_rows,
    relations_signature,
)
from detoxeval.metamorphic.relations import RELATIONS, violated
from detoxeval.metamorphic.tables import violations_table
from detoxeval.models.base import Input
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.report import text
from detoxeval.report.files import table_file_names, table_files
from detoxeval.report.terminal import show_frame
from detoxeval.scoring.inference import Demand
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Snapshots
from detoxeval.workspace.records import read_published

_ROWS_AT_ONCE = 30_000  # Bounds the embeddings in memory.


class Metamorphic(Assessment):
    """The assessment that counts each team's violations of the metamorphic relations."""

    targets = ("metamorphic",)

    has_labels: bool
    probes: dict[str, Probe] = {}
    """The probes whose values decide the violations, by role."""
    rivals: dict[str, Probe] = {}
    """The probes that those are compared with, by `<name>.<role>`."""

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        return [cls(key="metamorphic", has_labels=bool(phase.human_labels))]

    @classmethod
    def recorded(cls, published: Sequence[Self]) -> dict[str, object]:
        return {"metamorphic": published[0].signature if published else None}

    def resolve(self, config: Config, protocol: str, resolver: Resolver) -> None:
        settings = config.metamorphic
        self.probes = get_probes(config, protocol, resolver)
        self.rivals = {
            f"{name}.{role}": get_probe(role, chosen, config, protocol, resolver)
            for name, chosen in settings.compare.items()
            for role in chosen.model_dump(exclude_none=True)
        }
        every = self.probes | self.rivals
        self.models = {
            f"{self.key}.{name}": probe.model for name, probe in every.items() if probe.model
        }
        self.signature = relations_signature(self.probes, settings.alpha, settings.beta)

    def cached_models(
        self, config: Config, protocol: str, resolver: Resolver
    ) -> list[ResolvedModel]:
        """Its models, if the config names the relations. Every campaign is offered them."""
        configured = "metamorphic" in config.model_fields_set
        return super().cached_models(config, protocol, resolver) if configured else []

    def read(self, board: Board, read_table: TableReader) -> None:
        probes = [*self.probes.values(), *self.rivals.values()]
        self.remarks = language_warnings(probes, board.phase.languages)

    def demands(self, board: Board, snapshots: Snapshots) -> Iterator[Demand]:
        first_reference = pl.col("references").list.first()
        teams = [
            rows.with_columns(reference=first_reference)
            for _, rows in board.phase.answers(snapshots)
        ]
        probes = (*self.probes.values(), *self.rivals.values())
        distinct = {probe.model.signature: (probe.model, probe) for probe in probes if probe.model}
        for model, probe in distinct.values():
            yield Demand(model, set[Input]().union(*map(probe.inputs, teams)))

    def predecessors(self, board: Board, earlier: Sequence[Board]) -> list[Board]:
        """The earlier test sets under this protocol, which its table has beside this one."""
        alike = (other for other in earlier if other.protocol_name == board.protocol_name)
        return [other for other in alike if self.key in other.assessed]

    def files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        compares = any(
            probes.model_dump(exclude_none=True)
            for probes in board.config.metamorphic.compare.values()
        )
        names = [
            *("segments.parquet", "violations.csv", "sweep.csv"),
            *["overlap.csv"] * compares,
            *["human_agreement.csv"] * self.has_labels,
            *["sweep.pdf", "sweep.svg"] * bool(board.phase.scored),
        ]
        return [
            *(f"{self.key}/{name}" for name in names),
            *table_file_names({self.key: [self.key]}),
        ]

    def make(self, edition: Edition) -> Files:
        from detoxeval.metamorphic.tables import sweep_figure

        board, settings = edition.board, edition.board.config.metamorphic
        segments = violations.judged(
            self._values(edition, self.probes), settings.alpha, settings.beta
        )
        counts = violations.count_violations(segments, board.phase.languages)
        sweep = violations.sweep(segments)
        frames = {"violations": counts, "sweep": sweep}
        if self.rivals:
            frames["overlap"] = pl.concat(self._overlaps(edition, segments))
        if (labels := edition.labels) is not None:
            current = beside_labels(segments, labels).filter("same")
            labels = labels.join(current, ["team", "row"], "semi", maintain_order="left")
            frames["human_agreement"] = violations.precision_and_recall(segments, labels)
        signed = pl.lit(self.signature).alias("signature")
        made = {
            f"{name}.csv": text.csv(frame.with_columns(signed)) for name, frame in frames.items()
        }
        note = {"format": RESULTS_FORMAT, "signature": self.signature}
        made["segments.parquet"] = to_parquet(segments, note)
        yield from under(self.key, made | sweep_figure(sweep, board.roster, board.protocol.label))

        by_test_set = {
            other.phase.name: text.read_csv(read_published(other, f"{self.key}/violations.csv"))
            for other in self.predecessors(board, edition.earlier)
        }
        table = violations_table(
            by_test_set | {board.phase.name: counts}, edition.roster, str(self.signature)
        )
        table = replace(table, notes=[*board.phase.notes, *self.notes, *table.notes])
        yield from table_files({self.key: [table]}, board.prefix).items()

        models = ", ".join(f"{role} by {probe.name}" for role, probe in self.probes.items())
        about = (
            f"α is {settings.alpha:g} and β is {settings.beta:g}, with {models}. Fewer is better."
        )
        edition.sections.append(
            tables.counts_section(
                counts, sweep, board.roster, text.visible(" ".join([about, *self.notes]))
            )
        )
        edition.layers.append(tables.violations_layer(segments))

    def show(self, out: Console, board: Board) -> None:
        counts = text.read_csv((board.folder / self.key / "violations.csv").read_bytes())
        out.print("Metamorphic violations", style="bold")
        show_frame(out, violations.totals(counts))

    def _overlaps(self, edition: Edition, segments: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """For each rival probe, how far its violations are those of the main probe in its role."""
        settings = edition.board.config.metamorphic
        relations = {role: relation for relation, role in RELATIONS.items()}
        for name, probe in self.rivals.items():
            relation = relations[probe.role]
            values = self._values(edition, {probe.role: probe})
            theirs = values.select(violated(settings.alpha, settings.beta)[relation]).to_series()
            yield violations.overlap(segments, relation, theirs).with_columns(
                other=pl.lit(name.rpartition(".")[0]), other_signature=pl.lit(probe.signature)
            )

    def _values(self, edition: Edition, probes: dict[str, Probe]) -> pl.DataFrame:
        """The segments' texts, with the probes' values from the cache."""
        # A team's missing output is a failure. Where no reference is, there is nothing to test.
        references = edition.standings.submissions.board.filter(kind="reference").select("team")
        unwritten = edition.standings.left_out.join(references, "team")
        segments = edition.segments.join(unwritten, ["team", "lang"], "anti", maintain_order="left")
        rows = self.covered(segments).select("team", "lang", "row", "source", "output", "reference")
        cache_of = cache(lambda signature: ModelCache(edition.board.cache, signature))
        starts = range(0, max(1, rows.height), _ROWS_AT_ONCE)
        return pl.concat(
            probe_rows(
                probes, rows.slice(at, _ROWS_AT_ONCE), lambda model: cache_of(model.signature)
            )
            for at in starts
        )
