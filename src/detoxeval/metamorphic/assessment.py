"""The relations on one board: what their models must compute, and their files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Self

import polars as pl
from rich.console import Console

from detoxeval.assessments.automatic import Automatic
from detoxeval.assessments.base import Assessment, NeededResults, Result, Scores, TableReader
from detoxeval.config.schema import Config, Phase
from detoxeval.core.files import RESULTS_FORMAT
from detoxeval.core.parquet import to_parquet
from detoxeval.human.assessment import Human
from detoxeval.metamorphic import relations, tables
from detoxeval.metamorphic.probes import (
    Probe,
    demands_of,
    get_probe,
    get_probes,
    language_warnings,
    probe_rows,
    relations_signature,
)
from detoxeval.models.resolved import Resolver
from detoxeval.report import text
from detoxeval.report.figures import figure_files
from detoxeval.report.files import Files, of_part, table_files, under
from detoxeval.report.tables import Table
from detoxeval.report.terminal import show_frame
from detoxeval.report.web.parts import Section
from detoxeval.report.web.rows import Layer
from detoxeval.scoring.inference import Demand
from detoxeval.standings.roster import Roster
from detoxeval.standings.standings import Standings
from detoxeval.workspace import layout
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Snapshots
from detoxeval.workspace.records import read_published

_COUNTS = "violations.csv"


@dataclass(frozen=True)
class MetamorphicResult(Result):
    segments: pl.DataFrame
    """With the models' values, and the relations that each violates."""
    counts: pl.DataFrame
    left_out: pl.DataFrame
    """`team, lang` for each language that a team did not enter."""
    earlier_counts: Mapping[str, pl.DataFrame]
    """Those of the earlier test sets, by name."""
    sweep: pl.DataFrame
    overlap: pl.DataFrame
    """With the violations that other models find. Empty if none is compared."""
    human_agreement: pl.DataFrame
    """Empty without people's labels."""
    roster: Roster
    about: str
    """Sentences on its thresholds and models."""

    def sections(self) -> list[Section]:
        entered = self.counts.join(self.left_out, ["team", "lang"], "anti")
        return [tables.counts_section(entered, self.left_out, self.sweep, self.roster, self.about)]

    def layers(self) -> list[Layer]:
        return tables.violations_layers(self.segments)


class Relations(Assessment[MetamorphicResult]):
    """The assessment that counts each team's violations of the metamorphic relations."""

    needs = (Automatic, Human)
    targets = ("metamorphic",)

    key: str = "metamorphic"
    has_labels: bool
    probes: dict[str, Probe] = {}
    """The probes whose values decide the violations, by role."""
    rivals: dict[str, Probe] = {}
    """The probes that those are compared with, by `<name>.<role>`."""

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        is_configured = "metamorphic" in config.model_fields_set
        return [cls(is_configured=is_configured, has_labels=bool(phase.human_labels))]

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

    def read(self, board: Board, read_table: TableReader) -> None:
        probes = [*self.probes.values(), *self.rivals.values()]
        self.remarks = language_warnings(probes, board.phase.languages)

    def demands(self, board: Board, snapshots: Snapshots) -> Iterator[Demand]:
        first_reference = pl.col("references").list.first()
        teams = [
            rows.with_columns(reference=first_reference)
            for _, rows in board.phase.answers(snapshots)
        ]
        yield from demands_of((*self.probes.values(), *self.rivals.values()), teams)

    def predecessors(self, board: Board, earlier: Sequence[Board]) -> list[Board]:
        """The earlier test sets under this protocol, which its table has beside this one."""
        alike = (other for other in earlier if other.protocol_name == board.protocol_name)
        return [other for other in alike if self.key in other.assessed]

    def assess(self, scores: Scores, needed: NeededResults) -> MetamorphicResult:
        board, settings = scores.board, scores.board.config.metamorphic
        automatic = needed.one(Automatic).standings
        rows = self._tested_rows(scores.segments, automatic)
        values = probe_rows(self.probes, rows, board.stores.of)
        segments = relations.judged(values, settings.alpha, settings.beta)
        overlaps = list(self._overlaps(board, rows, segments))
        agreement = pl.DataFrame()
        if self.has_labels:
            agreement = relations.precision_and_recall(segments, needed.one(Human).current_labels)
        earlier_counts = {
            other.phase.name: text.read_csv(read_published(other, f"{self.key}/{_COUNTS}"))
            for other in self.predecessors(board, scores.earlier)
        }
        models = ", ".join(
            f"{role} by {text.last_part(probe.name)}" for role, probe in self.probes.items()
        )
        about = (
            f"α is {settings.alpha:g} and β is {settings.beta:g}, with {models}. Fewer is better."
        )
        return MetamorphicResult(
            segments,
            relations.count_violations(segments, board.phase.languages),
            automatic.left_out,
            earlier_counts,
            relations.sweep(segments),
            pl.concat(overlaps) if overlaps else pl.DataFrame(),
            agreement,
            automatic.submissions.roster,
            text.visible(" ".join([about, *self.notes])),
        )

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[MetamorphicResult]:
        def signed(frame: pl.DataFrame) -> bytes:
            return text.csv(frame.with_columns(signature=pl.lit(self.signature)))

        def table(result: MetamorphicResult) -> Table:
            counts = {**result.earlier_counts, board.phase.name: result.counts}
            made = tables.violations_table(counts, result.roster, str(self.signature))
            return replace(made, notes=[*board.phase.notes, *self.notes, *made.notes])

        note = {"format": RESULTS_FORMAT, "signature": self.signature}
        files: dict[str, Callable[[MetamorphicResult], bytes]] = {
            layout.SEGMENTS: lambda result: to_parquet(result.segments, note),
            _COUNTS: lambda result: signed(result.counts),
            "sweep.csv": lambda result: signed(result.sweep),
        }
        compared = board.config.metamorphic.compare.values()
        if any(models.model_dump(exclude_none=True) for models in compared):
            files["overlap.csv"] = lambda result: signed(result.overlap)
        if self.has_labels:
            files["human_agreement.csv"] = lambda result: signed(result.human_agreement)
        if board.phase.scored:
            draw = partial(tables.draw_sweep, board.roster)
            figure = figure_files("sweep", draw, board.protocol.label)
            files |= of_part(attrgetter("sweep"), figure)
        return {
            **under(f"{self.key}/", files),
            **table_files(self.key, {self.key: table}, board.prefix),
        }

    def show(self, out: Console, board: Board) -> None:
        counts = text.read_csv((board.folder / self.key / _COUNTS).read_bytes())
        out.print("Metamorphic violations", style="bold")
        show_frame(out, relations.totals(counts).rename({"team": board.roster.subject.lower()}))

    def _overlaps(
        self, board: Board, rows: pl.DataFrame, segments: pl.DataFrame
    ) -> Iterator[pl.DataFrame]:
        """For each rival probe, how far its violations are those of the main probe in its role."""
        settings = board.config.metamorphic
        violated = relations.violated(settings.alpha, settings.beta)
        by_role = {role: relation for relation, role in relations.RELATIONS.items()}
        for name, probe in self.rivals.items():
            relation = by_role[probe.role]
            values = probe_rows({probe.role: probe}, rows, board.stores.of)
            theirs = values.select(violated[relation]).to_series()
            yield relations.overlap(segments, relation, theirs).with_columns(
                other=pl.lit(name.rpartition(".")[0]), other_signature=pl.lit(probe.signature)
            )

    def _tested_rows(self, segments: pl.DataFrame, automatic: Standings) -> pl.DataFrame:
        """The segments' texts. A team's missing output fails, but an absent reference does not."""
        references = automatic.submissions.leaderboard.filter(kind="reference").select("team")
        unwritten = automatic.left_out.join(references, "team")
        segments = segments.join(unwritten, ["team", "lang"], "anti", maintain_order="left")
        return self.covered(segments).select("team", "lang", "row", "source", "output", "reference")
