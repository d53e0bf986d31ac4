"""One judge on one board: what it must be asked, and its leaderboard, tables and refusals."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import polars as pl
from rich.console import Console

from detoxeval.assessments.automatic import by_aspect, score_files, show_methods
from detoxeval.assessments.base import Assessment, Edition, Files, board_standings, under
from detoxeval.assessments.checkpoints import published_roster
from detoxeval.config.schema import Config, Phase
from detoxeval.core.errors import ConfigError, Finding, count
from detoxeval.core.signatures import signature
from detoxeval.core.specs import JUDGE_ON_A_CPU, JUDGE_ON_A_GPU
from detoxeval.judge import questions
from detoxeval.judge.models import is_fine_tuned, judge_model
from detoxeval.judge.silence import failures_of, undecided_teams
from detoxeval.judge.verdicts import REPLACED, judge_inputs, judge_rows, sample_rows
from detoxeval.models.base import Input
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.protocols.base import JOINT
from detoxeval.report import files, methods, tables, text
from detoxeval.report.terminal import show_leaderboard
from detoxeval.report.web.parts import Grid, Row, Section, Value
from detoxeval.report.web.rows import Layer
from detoxeval.report.web.sections import movement_section, standings_sections, whole
from detoxeval.scoring.inference import Demand
from detoxeval.scoring.measuring import STATUS
from detoxeval.standings.methods import comparisons
from detoxeval.standings.movement import movements
from detoxeval.standings.roster import Roster
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Snapshots

_FILES = (*files.SCORE_FILES, "refusals.csv")


class Judged(Assessment):
    """The assessment in which one judge's verdicts replace the automatic content and toxicity."""

    targets = ("judge", "meta_eval")
    needs = "`judges` in the config. See docs/judges.md"

    name: str
    questions: list[str]
    is_first: bool
    """Whether it is the one judge that the paper's appendix has room for. Others get their own."""

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        offers = []
        for at, (name, judge) in enumerate(config.judges.items()):
            # No leaderboard uses a judge's fluency, so it is only of use against people's labels.
            useful = bool(phase.human_labels and (judge.name or judge.fluency.name))
            fluency = useful if judge.ask_fluency is None else judge.ask_fluency
            asked = [*REPLACED, *["fluency"] * fluency]
            offers.append(cls(key=f"judge/{name}", name=name, questions=asked, is_first=at == 0))
        return offers

    @classmethod
    def recorded(cls, published: Sequence[Self]) -> dict[str, object]:
        return {"judges": {judged.name: judged.signature for judged in published}}

    def published_device(self, record: Mapping[str, Any]) -> str | None:
        model = record.get("models", {}).get(f"{self.name}.{REPLACED[0]}", {})
        devices = {JUDGE_ON_A_CPU: "cpu", JUDGE_ON_A_GPU: "cuda"}
        return devices.get(model.get("options", {}).get("arithmetic"))

    def resolve(self, config: Config, protocol: str, resolver: Resolver) -> None:
        judge = config.judges[self.name]
        self.models = {
            f"{self.name}.{name}": judge_model(
                self.name, config, questions.QUESTIONS[name], resolver
            )
            for name in self.questions
        }
        policy = judge.model_dump(include={"both_orders", "soft", "text_characters"})
        models = [self._model(question).signature for question in REPLACED]
        identity = signature(questions.VERSION, models, policy)[:8]
        self.signature = f"judge:{identity}|rows:{config.judge_rows}|sample:{config.judge_seed}"

    def cached_models(
        self, config: Config, protocol: str, resolver: Resolver
    ) -> list[ResolvedModel]:
        """Its models on any device, and those that answer `prepare` and `audit`."""
        judge, asked = (
            config.judges[self.name],
            [questions.QUESTIONS[name] for name in self.questions],
        )
        if judge.name and not is_fine_tuned(judge.name):
            asked += questions.CORPUS_QUESTIONS.values()
        configs = (config.model_copy(update={"device": device}) for device in ("cpu", "cuda"))
        return [
            judge_model(self.name, on, question, resolver) for on in configs for question in asked
        ]

    def demands(self, board: Board, snapshots: Snapshots) -> Iterator[Demand]:
        aspects = board.protocol.aspects
        replaceable = {aspect for aspect, metric in aspects.items() if metric.higher_is_better}
        if lacking := [aspect for aspect in REPLACED if aspect not in replaceable]:
            raise ConfigError(
                f"A judge's verdict on {lacking[0]} replaces the protocol's metric of that aspect, "
                f"in which higher is better. {board.protocol.name} has none."
            )
        sample, judge = _sample(board, snapshots), board.config.judges[self.name]
        teams = [
            rows.filter(sample).with_columns(STATUS) for _, rows in board.phase.answers(snapshots)
        ]
        for question in self.questions:
            inputs = set[Input]().union(*(judge_inputs(judge, question, rows) for rows in teams))
            yield Demand(self._model(question), inputs, f"judge {self.name}, {question}")

    def files(self, board: Board, earlier: Sequence[Board]) -> list[str]:
        statistics = files.statistics_file_names(with_movement=True)
        names = map(self._table_name, tables.paper_table_names(board.rankings, with_movement=True))
        documents = {name: [name] for name in names}
        if not self.is_first:
            appendix = self._table_name("appendix")
            documents[appendix] = [f"{appendix}_{lang}" for lang in board.phase.languages]
        in_folder = (*_FILES, *statistics)
        by_metric = methods.methods_file_names(self._table_name("methods"), board.rankings)
        return [
            *(f"{self.key}/{name}" for name in in_folder),
            *files.table_file_names(documents),
            *(by_metric if board.config.rank_runs == "mean" else ()),
        ]

    def make(self, edition: Edition) -> Files:
        board, automatic = edition.board, edition.standings
        segments = self._segments(edition)
        failures = failures_of(segments, self.questions)
        undecided, findings = undecided_teams(self.name, segments, board)
        edition.findings += [(None, finding) for finding in findings]
        notes = [*automatic.origin.notes, *self.notes, *(finding.message for finding in findings)]
        edition.raters[self.name] = edition.raters[self.name].filter(
            ~pl.col("team").is_in(undecided)
        )
        label = f"{automatic.origin.label}, judged by {self.name}"
        signed = f"{board.signature}|{self.signature}"
        origin = replace(
            automatic.origin, title=f"Judge {self.name}", label=label, signature=signed, notes=notes
        )
        decided = segments.filter(~pl.col("team").is_in(undecided))
        standings = board_standings(board, origin, decided, edition.roster)
        moved = movements(automatic.origin, automatic.board, automatic.roster, standings)
        made = score_files(standings, segments) | files.statistics_files(standings, moved)
        made["refusals.csv"] = text.csv(failures.with_columns(protocol=pl.lit(label)))
        yield from under(self.key, made)

        documents = {table.name: [table] for table in tables.paper_tables(standings, moved)}
        if self.is_first:
            edition.appendix.append(standings)
        else:
            blocks = [automatic, standings]
            documents["appendix"] = [
                tables.appendix_table(blocks, lang) for lang in standings.languages
            ]
        renamed = {
            self._table_name(name): [table.renamed(self._table_name(table.name)) for table in parts]
            for name, parts in documents.items()
        }
        yield from files.table_files(renamed, board.prefix).items()
        if standings.is_pooled:
            compared = comparisons(standings, decided)
            by_metric = [methods.methods_table(standings, comparison) for comparison in compared]
            name = self._table_name("methods")
            yield from methods.methods_files(name, by_metric, board.prefix).items()

        judged = (*(board.protocol.aspects[aspect].name for aspect in REPLACED[::-1]), JOINT)
        headings = {name: origin.short_headings[name] for name in judged}
        # J has the automatic fluency in it.
        edition.layers.append(
            Layer(origin.title, segments, headings, without_references=judged[:-1])
        )
        edition.sections += [
            *standings_sections(standings, f"{self.name}: ")[:1],
            Section(f"{self.name}: Movement", movement_section(moved).parts),
            self._refusals_section(failures, board.roster),
        ]
        for line in failures.filter(pl.col("rate") > 0).iter_rows(named=True):
            message = (
                f"The judge {self.name} gave no verdict on {line['question']} for "
                f"{line['rate']:.1%} of {count(line['rows'], 'row')}. docs/judges.md says how "
                "those score."
            )
            edition.findings.append((line["team"], Finding("warning", "no_verdict", message)))

    def show(self, out: Console, board: Board) -> None:
        if board.config.rank_runs == "mean":
            show_methods(out, board, self._table_name("methods"))
            return
        judged = text.read_csv((board.folder / self.key / "leaderboard.csv").read_bytes())
        roster = published_roster(board)
        groups, languages = board.config.language_groups, board.phase.languages
        show_leaderboard(out, f"Judge {self.name}", judged, groups, languages, roster, None)

    def _model(self, question: str) -> ResolvedModel:
        return self.models[f"{self.name}.{question}"]

    def _table_name(self, name: str) -> str:
        return f"judge_{self.name}_{name}"

    def _segments(self, edition: Edition) -> pl.DataFrame:
        """The sampled segments under the judge's verdicts, which join the edition's raters."""
        board, protocol = edition.board, edition.board.protocol
        rows = (
            self.covered(edition.segments)
            .filter(_sample(board, edition.snapshots))
            .drop("truncated")
        )
        caches = {name: board.stores.of(self._model(name)) for name in self.questions}
        verdicts = judge_rows(board.config.judges[self.name], rows, caches)
        replaced = {protocol.aspects[aspect].name: verdicts[aspect] for aspect in REPLACED}
        rows = rows.with_columns(**replaced).with_columns(protocol.joint)
        rest = verdicts.drop(REPLACED)
        rater = by_aspect(protocol, rows).drop("fluency", strict=False)
        edition.raters[self.name] = rater.with_columns(verdicts.select(self.questions))
        return rows.hstack(rest.rename(lambda name: f"{name}_verdict" if name in rows else name))

    def _refusals_section(self, failures: pl.DataFrame, roster: Roster) -> Section:
        rows = [
            Row(
                [
                    *(Value(text.visible(roster.name(team))), Value(question)),
                    *(*map(whole, counts), Value(f"{rate:.1%}", rate)),
                ]
            )
            for team, question, *counts, rate in failures.filter(pl.col("rate") > 0).iter_rows()
        ]
        headings = ["Team", "Question", "Rows", "Refused", "Unparsable", "Too long", "Rate"]
        grid = Grid("", headings, rows, "A row without a verdict scores 0 on that question.")
        return Section(f"{self.name}: No verdict", [grid] if rows else [])


def _sample(board: Board, snapshots: Snapshots) -> pl.Expr:
    """Whether a row is among those that judges see."""
    test_rows, config = snapshots.frame(board.phase.snapshot), board.config
    return pl.col("row").is_in(sample_rows(test_rows, config.judge_rows, config.judge_seed))
