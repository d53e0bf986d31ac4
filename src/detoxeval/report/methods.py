"""The table that a paper on methods prints: each method by its metrics, J and the side metrics."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from detoxeval.report import captions, text
from detoxeval.report.tables import (
    BETTER,
    WORSE,
    Cell,
    Column,
    Table,
    lines_of,
    metric_column,
    row_counts,
)
from detoxeval.standings.methods import FIGURES, Comparison
from detoxeval.standings.roster import OTHER_RUN
from detoxeval.standings.standings import Standings

_MARKS = {"better": BETTER, "worse": WORSE}


def figures_frame(compared: Iterable[Comparison]) -> pl.DataFrame:
    """The tables' numbers, unrounded."""
    frames = {
        each.ranking.column: each.figures.with_columns(baseline=pl.lit(each.baseline, pl.String))
        for each in compared
    }
    return text.stacked(frames, FIGURES)


def methods_table(standings: Standings, comparison: Comparison) -> Table:
    origin, ranking, figures = standings.origin, comparison.ranking, comparison.figures
    lineup = ranking.lines.select("team", "name", "kind", "unranked")
    columns = row_counts(standings, ranking.languages)
    if len(captions.run_counts(standings)) > 1:
        runs = {team: Cell(str(len(standings.runs[team]))) for team in lineup["team"]}
        columns.append(Column("Runs", runs))
    for score in origin.protocol.scores:
        of_score = figures.filter(metric=score)
        scored = lineup.join(of_score.select("team", pl.col("mean").alias(score)), on="team")
        column = metric_column(standings, scored, ranking.languages, score, podium=1)
        verdicts = dict(of_score.select("team", "verdict").rows())
        cells = {
            team: replace(
                cell, rank=1 if cell.best else None, mark=cell.mark + _MARKS.get(verdicts[team], "")
            )
            for team, cell in column.cells.items()
        }
        columns.append(Column(origin.short_headings[score], cells))
    scope = _scope(standings.title(ranking.column), ranking.languages)
    signatures = (f"{name}: {value}" for name, value in origin.side_signatures.items() if value)
    return Table(
        f"Scores {scope} {captions.basis(origin, origin.label)}.",
        "; ".join([f"{origin.signature}|{ranking.signature}", *signatures]),
        lines_of(lineup),
        columns,
        [*captions.provenance(standings), *_notes(standings, comparison)],
        subject="Method",
        podium=1,
    )


def _scope(title: str, languages: Sequence[str]) -> str:
    if len(languages) == 1:
        return f"in {captions.language(languages[0])}"
    return f"in {title}, as means over {', '.join(languages)},"


def _notes(standings: Standings, comparison: Comparison) -> list[str]:
    protocol, ranking = standings.origin.protocol, comparison.ranking
    notes = [] if all(map(protocol.higher_is_better, protocol.scores)) else ["↓ Lower is better."]
    lines = ranking.lines.drop_nulls(ranking.column).filter(
        pl.col("unranked").ne_missing(OTHER_RUN)
    )
    names = dict(ranking.lines.select("team", "name").rows())
    if comparison.baseline:
        notes.append(
            f"{BETTER} and {WORSE} mark what is significantly better and worse than "
            f"{names[comparison.baseline]} ({captions.method(ranking)})."
        )
        if not standings.shares_rows:
            notes.append("Only J is tested.")
    elif ranking.settings.baseline:
        notes.append(
            f"The baseline {ranking.settings.baseline} is not scored here, so nothing is marked."
        )
    summary = standings.summary.filter(pl.col("lang").is_in(ranking.languages))
    gaps = summary.filter(pl.col("empty") + pl.col("missing") > 0)["team"]
    if silent := [names[team] for team in lines["team"] if team in gaps]:
        notes.append(f"Empty or missing outputs count as failures, in {', '.join(silent)}.")
    return notes
