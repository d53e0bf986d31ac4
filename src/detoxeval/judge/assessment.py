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
from detoxeval.core.errors import ConfigError, Finding, count
from detoxeval.core.signatures import signature
from detoxeval.ingest.contents import is_many
from detoxeval.judge.models import is_fine_tuned, judge_model
from detoxeval.judge.questions import CORPUS_QUESTIONS, QUESTIONS, VERSION
from detoxeval.judge.verdicts import FAILURES, REPLACED, judge_inputs, judge_rows, sample_rows
from detoxeval.models.base import Input
from detoxeval.models.kinds import JUDGE_ON_A_CPU, JUDGE_ON_A_GPU
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.protocols.base import JOINT
from detoxeval.report import text
from detoxeval.report.files import Files, appendix_files, labelled_csv, of_part
from detoxeval.report.terminal import show_leaderboard
from detoxeval.report.text import visible
from detoxeval.report.web.parts import Section
from detoxeval.report.web.rows import Layer
from detoxeval.report.web.sections import frame_grid, standings_sections
from detoxeval.scoring.inference import Demand
from detoxeval.scoring.measuring import STATUS
from detoxeval.standings.analysis import analyse
from detoxeval.standings.standings import Standings
from detoxeval.workspace.board import Board
from detoxeval.workspace.folder import Snapshots

_REMEDIES = {
    "refused": "Choose a model or a service without a content filter",
    "unparsable": "A model that reasons needs more tokens under `request`. Check the template too",
    "too_long": "Raise `text_characters`",
}
_IS_SILENT = {
    question: pl.col(f"{question}_state").is_in(FAILURES).fill_null(False) for question in REPLACED
}


@dataclass(frozen=True)
class JudgeResult(Ranked):
    """Its segments include the teams that get no place."""

    name: str
    automatic: Standings
    is_first: bool
    verdicts: pl.DataFrame
    """`team, row`, the verdict on each question and `j`, for the teams with a place."""
    failures: pl.DataFrame
    """How often there was no verdict, by team and question."""

    def sections(self) -> list[Section]:
        parts = []
        if (silences := self.failures.filter(pl.col("rate") > 0)).height:
            names = pl.Series(map(self.automatic.submissions.roster.name, silences["team"]))
            title = f"{visible(self.standings.origin.title)}: rows with no verdict"
            note = "A row without a verdict scores 0 on that question. The view Rows can list them."
            parts.append(frame_grid(title, silences.with_columns(team=names), note))
        return standings_sections(self.analysis, parts)

    def layers(self) -> list[Layer]:
        origin = self.standings.origin
        judged = [origin.protocol.aspects[aspect].name for aspect in reversed(REPLACED)]
        headings = {name: origin.short_headings[name] for name in (*judged, JOINT)}
        # J has the automatic fluency in it, and that reads the reference.
        silent = (pl.when(failed).then(pl.lit(aspect)) for aspect, failed in _IS_SILENT.items())
        key = f"silent.{self.name}"
        lines = self.segments.with_columns(pl.concat_list(silent).list.drop_nulls().alias(key))
        tags = {key: f"No verdict of {self.name}"} if lines[key].list.len().sum() else {}
        return [Layer(origin.title, lines, headings, tags, without_references=judged)]

    def appendix_blocks(self) -> list[Standings]:
        return [self.standings] if self.is_first else []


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
            f"{self.name}.{name}": judge_model(self.name, config, QUESTIONS[name], resolver)
            for name in self.questions
        }
        policy = judge.model_dump(include={"both_orders", "soft", "text_characters"})
        models = [self._model(question).signature for question in REPLACED]
        identity = signature(VERSION, models, policy)[:8]
        self.signature = f"judge:{identity}|rows:{config.judge_rows}|sample:{config.judge_seed}"

    def cached_models(
        self, config: Config, protocol: str, resolver: Resolver
    ) -> list[ResolvedModel]:
        """Its models on any device, and those that answer `prepare` and `audit`."""
        judge = config.judges[self.name]
        asked = [QUESTIONS[name] for name in self.questions]
        if judge.name and not is_fine_tuned(judge.name):
            asked += CORPUS_QUESTIONS.values()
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
        undecided, remarks = _undecided_teams(self.name, segments, board)
        has_place = ~pl.col("team").is_in(undecided)
        origin = replace(
            automatic.origin,
            title=f"Judge {self.name}",
            raters="a language model",
            label=f"{automatic.origin.label}, judged by {self.name}",
            signature=f"{board.signature}|{self.signature}",
            notes=[*automatic.origin.notes, *self.notes, *(each.message for each in remarks)],
        )
        placed = segments.filter(has_place)
        standings = board.standings(origin, placed, automatic.submissions.roster)
        failures = _failures(segments, self.questions)
        return JudgeResult(
            segments,
            analyse(standings, placed, before=automatic),
            self.name,
            automatic,
            self.is_first,
            verdicts.filter(has_place),
            failures,
            findings=[*((None, each) for each in remarks), *_silence_warnings(self.name, failures)],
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
        verdicts = rows.select("team", "row", JOINT).hstack(answers.select(self.questions))
        rest = answers.drop(REPLACED).rename(
            lambda name: f"{name}_verdict" if name in rows else name
        )
        return rows.hstack(rest), verdicts


def _sample(board: Board, snapshots: Snapshots) -> pl.Expr:
    """Whether a row is among those that judges see."""
    test_rows, config = snapshots.frame(board.phase.snapshot), board.config
    return pl.col("row").is_in(sample_rows(test_rows, config.judge_rows, config.judge_seed))


def _failures(segments: pl.DataFrame, asked: list[str]) -> pl.DataFrame:
    """How often there was no verdict, by team and question, over the rows that have an output."""
    frames = []
    for question in asked:
        state = pl.col(f"{question}_state")
        counts = segments.group_by("team", maintain_order=True).agg(
            question=pl.lit(question),
            rows=state.count(),
            **{failure: (state == failure).sum() for failure in FAILURES},
            rate=(state != "ok").mean(),
        )
        frames.append(counts)
    return pl.concat(frames).sort("team", maintain_order=True)


def _silence_warnings(judge: str, failures: pl.DataFrame) -> Iterator[tuple[str, Finding]]:
    """A warning for each team and question in `_failures` that lacks any verdict."""
    for line in failures.filter(pl.col("rate") > 0).iter_rows(named=True):
        message = (
            f"The judge {judge} gave no verdict on {line['question']} for {line['rate']:.1%} of "
            f"{count(line['rows'], 'row')}. docs/judges.md says how those score."
        )
        yield line["team"], Finding("warning", "no_verdict", message)


def _undecided_teams(
    judge: str, segments: pl.DataFrame, board: Board
) -> tuple[list[str], list[Finding]]:
    """The teams that get no place, since missing verdicts could decide it, and the finding on that.

    Such a team lacks many verdicts, and would pass another if those were favourable. If half of
    all teams are so, or half of all rows lack a verdict, the judge is at fault and places nobody.
    """
    metrics = {question: board.protocol.aspects[question].name for question in REPLACED}
    favourable = {
        metric: pl.when(_IS_SILENT[question]).then(1.0).otherwise(metric)
        for question, metric in metrics.items()
    }
    teams = segments["team"].unique().sort().to_list()
    competing = [team for team in teams if board.roster.kind(team) != "reference"]
    rows = segments.filter(pl.col("team").is_in(competing)).with_columns(
        silent=pl.any_horizontal(_IS_SILENT.values()), answered=pl.col("status") == "ok"
    )
    rows = rows.with_columns(
        at_best=rows.with_columns(**favourable).select(board.protocol.joint)[JOINT]
    )
    by_language = rows.group_by("team", "lang").agg(
        pl.col(JOINT, "at_best").mean(), pl.col("silent", "answered").sum()
    )
    undecided = set()
    for languages in board.rankings.values():
        lines = by_language.filter(pl.col("lang").is_in(languages)).group_by("team")
        sums = lines.agg(pl.col(JOINT, "at_best", "silent", "answered").sum())
        for team, as_scored, at_best, silent, answered in sums.iter_rows():
            others = sums.filter(pl.col("team") != team, pl.col("answered") > 0)[JOINT]
            if is_many(silent, answered) and ((others >= as_scored) & (others < at_best)).any():
                undecided.add(team)
    is_mostly_silent = 2 * rows["silent"].sum() > rows["answered"].sum()
    if is_mostly_silent or (undecided and 2 * len(undecided) >= rows["team"].n_unique()):
        return teams, [_no_leaderboard(judge, rows)]
    if not undecided:
        return [], []
    teams = board.roster.with_their_repeats(undecided, teams)
    message = (
        f"The judge {judge} gives no place to {', '.join(teams)}: missing verdicts could decide it."
    )
    return teams, [Finding("warning", "no_verdict", message)]


def _no_leaderboard(judge: str, rows: pl.DataFrame) -> Finding:
    failed = _failures(rows, list(REPLACED)).select(FAILURES).sum().row(0, named=True)
    cause = max(failed, key=failed.__getitem__)
    message = (
        f"The judge {judge} lacks a verdict on {rows['silent'].sum():,} of "
        f"{count(int(rows['answered'].sum()), 'row')} (mostly {cause}). Those could decide its "
        f"leaderboard, so it gets none. {_REMEDIES[cause]}, or take 'judges.{judge}' out of the "
        "config."
    )
    return Finding("error", "no_verdict", message)
