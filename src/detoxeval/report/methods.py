"""The table that a paper on methods prints: each method by its metrics, J and the side metrics."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from detoxeval.report import captions, plain, text
from detoxeval.report.files import table_file_names, table_files
from detoxeval.report.tables import BETTER, WORSE, Cell, Column, Table, lines_of, metric_column
from detoxeval.standings.methods import Comparison
from detoxeval.standings.roster import OTHER_RUN
from detoxeval.standings.standings import Standings

_MARKS = {"better": BETTER, "worse": WORSE}


def methods_file_names(name: str, columns: Collection[str]) -> list[str]:
    """What `methods_files` makes for standings that rank these columns."""
    return [*table_file_names({name: [f"{name}_{column}" for column in columns]}), text_file(name)]


def text_file(name: str) -> str:
    """The file with the tables as a terminal shows them."""
    return f"tables/text/{name}.txt"


def methods_files(name: str, tables: Sequence[Table], prefix: str) -> dict[str, bytes]:
    """The tables in every form, as one document that is called `name`."""
    renamed = [table.renamed(name + table.name.removeprefix("methods")) for table in tables]
    return table_files({name: renamed}, prefix) | {text_file(name): plain.as_text(tables).encode()}


def figures_frame(compared: Sequence[Comparison]) -> pl.DataFrame:
    """The tables' numbers, unrounded."""
    return pl.concat(
        each.figures.select(pl.lit(each.ranking.column).alias("column"), pl.all()).with_columns(
            baseline=pl.lit(each.baseline, pl.String)
        )
        for each in compared
    )


def figures_file(compared: Sequence[Comparison], protocol: str) -> bytes:
    return text.csv(figures_frame(compared).with_columns(protocol=pl.lit(protocol)))


def methods_table(standings: Standings, comparison: Comparison) -> Table:
    origin, ranking, figures = standings.origin, comparison.ranking, comparison.figures
    lineup = ranking.lines.select("team", "name", "kind", "unranked")
    columns = []
    if len(captions.run_counts(standings)) > 1:
        runs = {team: Cell(str(len(standings.runs[team]))) for team in lineup["team"]}
        columns.append(Column("Runs", runs))
    for score in origin.protocol.scores:
        of_score = figures.filter(metric=score)
        scored = lineup.join(of_score.select("team", pl.col("mean").alias(score)), on="team")
        column = metric_column(standings, scored, ranking.languages, score, podium=1)
        verdicts = dict(of_score.select("team", "verdict").rows())
        cells = {
            team: replace(cell, rank=1 if cell.best else None, mark=_MARKS.get(verdicts[team], ""))
            for team, cell in column.cells.items()
        }
        columns.append(Column(origin.short_headings[score], cells))
    scope = _scope(standings.title(ranking.column), ranking.languages)
    signatures = (f"{name}: {value}" for name, value in origin.side_signatures.items() if value)
    return Table(
        f"methods_{ranking.column}",
        f"Scores {scope} under the protocol {origin.label}.",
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
    notes = ["↓ Lower is better."] * (not all(map(protocol.higher_is_better, protocol.scores)))
    lines = ranking.lines.drop_nulls(ranking.column).filter(
        pl.col("unranked").ne_missing(OTHER_RUN)
    )
    names = dict(ranking.lines.select("team", "name").rows())
    if comparison.baseline:
        notes.append(
            f"{BETTER} and {WORSE} mark what is significantly better and worse than "
            f"{names[comparison.baseline]} ({captions.method(ranking)})."
        )
    elif ranking.settings.baseline:
        notes.append(
            f"The baseline {ranking.settings.baseline} is not scored here, so nothing is marked."
        )
    summary = standings.summary.filter(pl.col("lang").is_in(ranking.languages))
    gaps = summary.filter(pl.col("empty") + pl.col("missing") > 0)["team"]
    if silent := [names[team] for team in lines["team"] if team in gaps]:
        notes.append(f"Empty or missing outputs count as failures, in {', '.join(silent)}.")
    return notes
