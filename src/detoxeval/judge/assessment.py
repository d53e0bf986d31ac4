"""One judge on one board: what it must be asked, and its leaderboard, tables and refusals."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl
from rich.console import Console

from detoxeval.assessments.automatic import Automatic
from detoxeval.assessments.base import Assessment, NeededResults, Scores
from detoxeval.assessments.checkpoints import published_roster
from detoxeval.assessments.ranked import Ranked, outline_of, ranked_files, show_text
from detoxeval.config.schema import Config, Phase
from detoxeval.core.errors import ConfigError
from detoxeval.core.signatures import signature
from detoxeval.judge import questions
from detoxeval.judge.models import is_fine_tuned, judge_model
from detoxeval.judge.silence import failures_of, silence_warnings, undecided_teams
from detoxeval.judge.verdicts import REPLACED, judge_inputs, judge_rows, sample_rows
from detoxeval.models.base import Input
from detoxeval.models.kinds import JUDGE_ON_A_CPU, JUDGE_ON_A_GPU
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.protocols.base import JOINT
from detoxeval.report import text
from detoxeval.report.files import Files, appendix_files, labelled_csv, of_part
from detoxeval.report.terminal import show_leaderboard
from detoxeval.report.web.parts import Grid, Section, Value
from detoxeval.report.web.rows import Layer
from detoxeval.report.web.sections import standings_parts, whole
from detoxeval.scoring.inference import Demand
from detoxeval.scoring.measuring import STATUS
from detoxeval.standings.analysis import analyse
from detoxeval.standings.standings import Standings
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Snapshots


@dataclass(frozen=True)
class JudgeResult(Ranked):
    """Its segments include the teams that get no place."""

    name: str
    automatic: Standings
    is_first: bool
    verdicts: pl.DataFrame
    """`team, row, output`, the verdict on each question and `j`, for the teams with a place."""
    failures: pl.DataFrame
    """How often there was no verdict, by team and question."""

    def sections(self) -> list[Section]:
        parts = standings_parts(self.analysis)
        if (silences := self._silences()).rows:
            parts.append(silences)
        return [Section(self.standings.origin.title, parts)]

    def layers(self) -> list[Layer]:
        origin = self.standings.origin
        judged = [origin.protocol.aspects[aspect].name for aspect in reversed(REPLACED)]
        headings = {name: origin.short_headings[name] for name in (*judged, JOINT)}
        # J has the automatic fluency in it, and that reads the reference.
        return [Layer(origin.title, self.segments, headings, without_references=judged)]

    def appendix_blocks(self) -> list[Standings]:
        return [self.standings] if self.is_first else []

    def _silences(self) -> Grid:
        roster, lines = self.automatic.submissions.roster, self.failures.filter(pl.col("rate") > 0)
        rows = []
        for team, question, *counts, rate in lines.iter_rows():
            name = Value(text.visible(roster.name(team)))
            rows.append([name, Value(question), *map(whole, counts), Value(f"{rate:.1%}", rate)])
        headings = ["Team", "Question", "Rows", "Refused", "Unparsable", "Too long", "Rate"]
        note = "A row without a verdict scores 0 on that question."
        return Grid("No verdict", headings, rows, note)


class Judged(Assessment[JudgeResult]):
    """The assessment in which one judge's verdicts replace the automatic content and toxicity."""

    needs = (Automatic,)
    targets = ("judge", "meta_eval")
    requirement = "`judges` in the config. See docs/judges.md"

    name: str
    questions: list[str]
    is_first: bool
    """Whether it is the one judge that the paper's appendix has room for."""

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        offers = []
        for at, (name, judge) in enumerate(config.judges.items()):
            # No leaderboard uses a judge's fluency, so it is only of use against people's labels.
            useful = bool(phase.human_labels and (judge.name or judge.fluency.name))
            fluency = useful if judge.ask_fluency is None else judge.ask_fluency
            asked: list[str] = [*REPLACED, "fluency"] if fluency else list(REPLACED)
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
        # An adapter that is not trained yet is the cause, and not the prompt that it would bring.
        for adapter in filter(None, (getattr(judge, name).adapter for name in self.questions)):
            resolver.source(adapter)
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

    def assess(self, scores: Scores, needed: NeededResults) -> JudgeResult:
        board, automatic = scores.board, needed.one(Automatic).standings
        segments, verdicts = self._judged_segments(scores)
        undecided, remarks = undecided_teams(self.name, segments, board)
        has_place = ~pl.col("team").is_in(undecided)
        origin = replace(
            automatic.origin,
            title=f"Judge {self.name}",
            label=f"{automatic.origin.label}, judged by {self.name}",
            signature=f"{board.signature}|{self.signature}",
            notes=[*automatic.origin.notes, *self.notes, *(each.message for each in remarks)],
        )
        placed = segments.filter(has_place)
        standings = board.standings(origin, placed, automatic.submissions.roster)
        failures = failures_of(segments, self.questions)
        return JudgeResult(
            segments,
            analyse(standings, placed, before=automatic),
            self.name,
            automatic,
            self.is_first,
            verdicts.filter(has_place),
            failures,
            findings=[*((None, each) for each in remarks), *silence_warnings(self.name, failures)],
        )

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[JudgeResult]:
        def refusals(result: JudgeResult) -> bytes:
            return labelled_csv(result.failures, result.standings.origin.label)

        outline = outline_of(board, f"{self.key}/")
        return {
            **ranked_files(outline),
            **of_part(lambda result: [result.automatic, result.standings], appendix_files(outline)),
            f"{self.key}/refusals.csv": refusals,
        }

    def show(self, out: Console, board: Board) -> None:
        outline = outline_of(board, f"{self.key}/")
        if board.config.rank_runs == "mean":
            show_text(out, board, outline.methods_text_file)
            return
        judged = text.read_csv((board.folder / outline.leaderboard_file).read_bytes())
        roster = published_roster(board)
        groups, languages = board.config.language_groups, board.phase.languages
        show_leaderboard(out, f"Judge {self.name}", judged, groups, languages, roster, None)

    def _model(self, question: str) -> ResolvedModel:
        return self.models[f"{self.name}.{question}"]

    def _judged_segments(self, scores: Scores) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The sampled segments under the judge's verdicts, and those verdicts by question."""
        board, protocol = scores.board, scores.board.protocol
        sampled = _sample(board, scores.snapshots)
        rows = self.covered(scores.segments).filter(sampled).drop("truncated")
        caches = {name: board.stores.of(self._model(name)) for name in self.questions}
        answers = judge_rows(board.config.judges[self.name], rows, caches)
        replaced = {protocol.aspects[aspect].name: answers[aspect] for aspect in REPLACED}
        rows = rows.with_columns(**replaced).with_columns(protocol.joint)
        verdicts = rows.select("team", "row", "output", JOINT).hstack(
            answers.select(self.questions)
        )
        rest = answers.drop(REPLACED).rename(
            lambda name: f"{name}_verdict" if name in rows else name
        )
        return rows.hstack(rest), verdicts


def _sample(board: Board, snapshots: Snapshots) -> pl.Expr:
    """Whether a row is among those that judges see."""
    test_rows, config = snapshots.frame(board.phase.snapshot), board.config
    return pl.col("row").is_in(sample_rows(test_rows, config.judge_rows, config.judge_seed))
