"""What a study's paper needs beside its tables: a paragraph, examples and a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import polars as pl
from rich.console import Console

from detoxeval.assessments.automatic import Automatic
from detoxeval.assessments.base import Assessment, NeededResults, Result, Scores
from detoxeval.config.schema import Config, Phase
from detoxeval.protocols.base import JOINT
from detoxeval.report import paragraph
from detoxeval.report.examples import Example, Rewrite, examples_table
from detoxeval.report.figures import draw_methods, figure_files
from detoxeval.report.files import Files, of_part, under
from detoxeval.report.latex import VENUES, Venue
from detoxeval.standings.analysis import Analysis
from detoxeval.standings.leaderboard import TIE_DECIMALS
from detoxeval.standings.standings import Standings
from detoxeval.workspace.board import Board

# Apart from tables/, which holds none of the task's texts and so can be shared whole.
PAPER_FOLDER = "paper"


@dataclass(frozen=True)
class PaperResult(Result):
    analysis: Analysis
    examples: Mapping[str, list[Example]]
    """By language."""


class Paper(Assessment[PaperResult]):
    needs = (Automatic,)

    key: str = PAPER_FOLDER

    @classmethod
    def offered(cls, config: Config, phase: Phase) -> Sequence[Self]:
        return [cls()] if config.is_study else []

    def assess(self, scores: Scores, needed: NeededResults) -> PaperResult:
        analysis = needed.one(Automatic).analysis
        examples = {
            lang: choose_examples(analysis.standings, scores.segments, lang)
            for lang in scores.board.phase.languages
        }
        return PaperResult(analysis, examples)

    def files(self, board: Board, earlier: Sequence[Board]) -> Files[PaperResult]:
        def evaluation(result: PaperResult) -> str:
            models = {role: model.name for role, model in board.models.items()}
            return paragraph.evaluation(result.analysis, models, board.phase.referenced)

        def examples(venue: Venue, lang: str, result: PaperResult) -> bytes:
            origin = result.analysis.standings.origin
            return examples_table(result.examples[lang], lang, origin, venue, board.prefix)

        figure = figure_files("methods", draw_methods, board.protocol.label)
        files: Files[PaperResult] = {
            "evaluation.tex": lambda result: evaluation(result).encode(),
            "references.bib": lambda result: paragraph.bibliography(evaluation(result)).encode(),
            **of_part(lambda result: result.analysis.standings, figure),
            **{
                f"{venue.folder}examples_{lang}.tex": partial(examples, venue, lang)
                for venue in VENUES.values()
                for lang in board.phase.languages
            },
        }
        return under(f"{self.key}/", files)

    def show(self, out: Console, board: Board) -> None:
        out.print(f"For a paper: {board.folder / self.key}", soft_wrap=True)


def choose_examples(standings: Standings, segments: pl.DataFrame, lang: str) -> list[Example]:
    """The rows at the quartiles of the methods' mean J, each with every method's median run.

    The rule treats all methods alike, so it cannot favour the best one.
    """
    ranking = next(each for each in standings.rankings.values() if lang in each.languages)
    names = dict(ranking.rivals.drop_nulls(lang).select("team", "name").rows())
    if not names:
        return []
    method_of = {run: method for method in names for run in standings.runs[method]}
    rows = segments.filter(pl.col("team").is_in(list(method_of)), lang=lang)
    by_method = rows.group_by("row", pl.col("team").replace(method_of)).agg(pl.mean(JOINT))
    by_row = by_method.group_by("row").agg(pl.mean(JOINT).round(TIE_DECIMALS))
    in_order = by_row.sort(JOINT, "row")["row"]
    chosen = dict.fromkeys(in_order[len(in_order) * quartile // 4] for quartile in (1, 2, 3))
    shown = {_median_run(standings, method, lang): name for method, name in names.items()}
    examples = []
    for row in chosen:
        by_run = rows.filter(row=row).rows_by_key("team", named=True, unique=True)
        rewrites = [
            Rewrite(name, by_run[run]["output"], by_run[run][JOINT]) for run, name in shown.items()
        ]
        examples.append(Example(row, by_run[next(iter(shown))]["source"], rewrites))
    return examples


def _median_run(standings: Standings, method: str, lang: str) -> str:
    """Of an even number of runs, it is the worse of the middle two."""
    summaries = standings.submissions.summaries
    runs = sorted(standings.runs[method], key=lambda run: summaries[run][lang][JOINT])
    return runs[(len(runs) - 1) // 2]
