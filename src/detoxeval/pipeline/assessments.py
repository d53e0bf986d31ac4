"""What is published beside the automatic scores: judges, people, relations, and how they agree."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from detoxeval.analysis.human import human_leaderboard, human_segments, human_summary
from detoxeval.analysis.leaderboard import SCORES
from detoxeval.analysis.meta_evaluation import meta_evaluate
from detoxeval.analysis.movement import movements
from detoxeval.analysis.standings import Source, Standings, assess
from detoxeval.core.files import RESULTS_FORMAT
from detoxeval.core.findings import Finding, count
from detoxeval.core.parquet import to_parquet
from detoxeval.ingest.audit import folded
from detoxeval.pipeline.judges import judge_segments
from detoxeval.pipeline.metamorphic import FOLDER, Relations
from detoxeval.pipeline.plan import Board, Plan
from detoxeval.pipeline.snapshots import Snapshots
from detoxeval.report import tables, text
from detoxeval.report.files import statistics_files
from detoxeval.report.web import assessments as web
from detoxeval.report.web.parts import Section
from detoxeval.report.web.sections import movement_section, standings_sections
from detoxeval.scoring.verdicts import FAILURES

Files = Iterator[tuple[str, bytes]]


def score_files(
    source: Source, segments: pl.DataFrame, summary: pl.DataFrame, board: pl.DataFrame
) -> Files:
    """The three files that every source of scores has."""
    protocol = pl.lit(source.protocol).alias("protocol")
    note = {"format": RESULTS_FORMAT, "protocol": source.protocol, "signature": source.signature}
    yield "segments.parquet", to_parquet(segments.with_columns(protocol), note)
    yield "summary.csv", text.csv(summary.with_columns(protocol))
    yield "leaderboard.csv", text.csv(board.with_columns(protocol))


@dataclass
class Assessments:
    """`files` also collects what they add to the board's own tables, report and findings."""

    plan: Plan
    board: Board
    segments: pl.DataFrame
    automatic: Standings
    documents: dict[str, list[tables.Table]] = field(default_factory=dict)
    blocks: list[Standings] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    private: list[Section] = field(default_factory=list)
    findings: list[tuple[str | None, Finding]] = field(default_factory=list)
    _metrics: dict[str, pl.DataFrame] = field(default_factory=dict)

    def files(self) -> Files:
        self._metrics[self.board.protocol.name] = self.segments
        for name in self.board.judges:
            yield from _under(f"judge/{name}/", self._judge(name))
        human = None
        if self.board.phase.labels:
            snapshots, phase = Snapshots(), self.board.phase
            human = human_segments(
                snapshots.frame(str(phase.labels)), snapshots.frame(phase.snapshot)
            )
            yield from _under("human/", self._human(human))
            if self.board.meta_eval:
                yield from _under("meta_eval/", self._meta_eval(human))
        if self.board.metamorphic:
            yield from _under(FOLDER, self._relations(human))

    def _relations(self, human: pl.DataFrame | None) -> Files:
        relations = Relations(self.plan, self.board, self.segments)
        if human is not None:
            current = _with_labelled(self.segments, human).filter("same")
            human = human.join(current, ["team", "row"], "semi", maintain_order="left")
        yield from relations.files(human)
        self.documents["metamorphic"] = [relations.table()]
        public, private = relations.sections()
        self.sections.append(public)
        self.private.append(private)

    def _judge(self, name: str) -> Files:
        judge, automatic = self.board.judges[name], self.automatic
        segments = judge_segments(judge, self.segments, self.plan.cache)
        protocol = f"{automatic.source.protocol}, judged by {name}"
        source = Source(
            f"Judge {name}", protocol, f"{automatic.source.signature}|{judge.signature}"
        )
        standings = assess(
            source,
            segments,
            automatic.languages,
            self.plan.config.language_groups,
            automatic.roster,
            self.board.publication.statistics,
        )
        moved = movements(automatic.source, automatic.board, standings)
        failures = _failures(segments, list(judge.models))
        yield from score_files(source, segments, standings.summary, standings.board)
        yield from statistics_files(standings, moved).items()
        yield "refusals.csv", text.csv(failures.with_columns(protocol=pl.lit(protocol)))
        for table in (*tables.paper_tables(standings), *map(tables.movement_table, moved)):
            own = table.renamed(f"judge_{name}_{table.name}")
            self.documents[own.name] = [own]
        # The paper's appendix has room for one judge. Each further one gets an appendix of its own.
        if self.blocks:
            blocks, prefix = [automatic, standings], f"judge_{name}_appendix"
            self.documents[prefix] = [
                tables.appendix_table(blocks, lang).renamed(f"{prefix}_{lang}")
                for lang in automatic.languages
            ]
        else:
            self.blocks.append(standings)
        self.sections += [
            *standings_sections(standings, f"{name}: ")[:1],
            Section(f"{name}: Movement", movement_section(moved).parts),
            web.refusals(name, failures, automatic.roster),
        ]
        for line in failures.filter(pl.col("rate") > 0).iter_rows(named=True):
            message = (
                f"The judge {name} gave no verdict on {line['question']} for {line['rate']:.1%} of "
                f"{count(line['rows'], 'row')}. docs/judges.md says how those score."
            )
            self.findings.append((line["team"], Finding("warning", "no_verdict", message)))
        own_fluency = ["fluency"] if "fluency" in segments.columns else []
        columns = segments.select("team", "row", "output", "sta", "sim", "j", *own_fluency)
        self._metrics[name] = columns.rename(dict.fromkeys(own_fluency, "fl"))

    def _human(self, segments: pl.DataFrame) -> Files:
        languages, groups = self.automatic.languages, self.plan.config.language_groups
        summary = human_summary(segments, languages)
        unanswered = self.automatic.summary.filter(pl.col("missing") == pl.col("rows"))
        left_out = set(unanswered.select("team", "lang").rows())
        board, gaps = human_leaderboard(summary, languages, groups, left_out)
        board = self.automatic.roster.with_kinds(board)
        self.findings += gaps
        source = Source("Human labels", "human labels", f"labels:{self.board.phase.labels_digest}")
        yield from score_files(source, segments, summary, board)
        stale = _with_labelled(self.segments, segments).filter(~pl.col("same"))
        for team, rows in stale["team"].value_counts().sort("team").iter_rows():
            message = (
                f"{count(rows, 'label')} of other outputs than the submitted ones. They count on "
                "the human leaderboard, and no metric is measured against them."
            )
            self.findings.append((team, Finding("warning", "stale_labels", message)))
        self.sections.append(
            web.human(
                board,
                groups,
                [lang for lang in languages if lang in summary["lang"]],
                self.automatic.roster,
            )
        )

    def _meta_eval(self, human: pl.DataFrame) -> Files:
        from detoxeval.report.agreement_figures import agreement_figures

        metrics = {name: _on_labelled(own, human) for name, own in self._metrics.items()}
        for name, snapshot in self.board.phase.outside_scores.items():
            scores = Snapshots().frame(snapshot)
            metrics[name] = scores.group_by("team", "row", maintain_order=True).mean()
        settings = self.board.publication.statistics
        found = meta_evaluate(human, metrics, self.automatic.languages, settings)
        protocol = pl.lit(self.automatic.source.protocol).alias("protocol")
        yield "correlations.csv", text.csv(found.correlations.with_columns(protocol))
        yield "comparisons.csv", text.csv(found.comparisons.with_columns(protocol))
        yield from agreement_figures(
            human, found.correlations, self.automatic.source.protocol
        ).items()
        self.sections.append(web.meta_evaluation(found))


def _on_labelled(scores: pl.DataFrame, human: pl.DataFrame) -> pl.DataFrame:
    dimensions = (column for column in SCORES if column in scores.columns)
    return _with_labelled(scores, human).filter("same").select("team", "row", *dimensions)


def _with_labelled(scores: pl.DataFrame, human: pl.DataFrame) -> pl.DataFrame:
    """A label is of one output. If the team has sent another since, `same` is false."""
    joined = scores.join(human.select("team", "row", labelled="output"), ["team", "row"])
    return joined.with_columns(
        same=folded(pl.col("output").fill_null("")) == folded(pl.col("labelled"))
    )


def _under(folder: str, files: Files) -> Files:
    return ((folder + name, data) for name, data in files)


def _failures(segments: pl.DataFrame, questions: list[str]) -> pl.DataFrame:
    """By team and question, over the rows that have an output."""
    frames = []
    for question in questions:
        state = pl.col(f"{question}_state")
        counts = segments.group_by("team", maintain_order=True).agg(
            question=pl.lit(question),
            rows=state.count(),
            **{failure: (state == failure).sum() for failure in FAILURES},
            rate=(state != "ok").mean(),
        )
        frames.append(counts)
    return pl.concat(frames).sort("team", maintain_order=True)
