"""Each team's own tables: its averages, its place in each language, and where it loses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from detoxeval.core.errors import Finding
from detoxeval.core.languages import NAMES
from detoxeval.protocols.base import JOINT
from detoxeval.report.tables import interval
from detoxeval.report.text import visible
from detoxeval.report.web import charts
from detoxeval.report.web.parts import Grid, LeftWords, Value, Who
from detoxeval.report.web.sections import range_of_ranks, score, whole
from detoxeval.standings.details import LENGTHS, POLITE, UNANSWERED, Details
from detoxeval.standings.roster import places
from detoxeval.standings.standings import Standings

Line = dict[str, Any]


@dataclass(frozen=True)
class TeamTables:
    """The tables of every method and submission. None of them holds a text of the task."""

    standings: Standings
    details: Details

    @cached_property
    def entrants(self) -> dict[str, Who]:
        """Everyone who has tables, the methods first, in the order of the first ranking."""
        return {team: charts.who(next(iter(lines.values()))) for team, lines in self._lines.items()}

    @cached_property
    def grids(self) -> dict[str, list[Grid]]:
        costs, by_length = _by_team(self.details.costs), _by_team(self.details.by_length)
        grids = {}
        for team, home in self._homes.items():
            grids[team] = [self._averages(team, home), self._languages(team, home)]
            if team in costs:
                grids[team] += [self._costs(costs[team]), _lengths(by_length[team])]
        return grids

    @cached_property
    def _homes(self) -> dict[str, Standings]:
        """For each method and each submission, the standings that have its line."""
        pooled, submissions = self.standings, self.standings.submissions
        # A run that bears its method's name keeps its own scores, unless it is the only one.
        methods = {
            method: pooled
            for method, runs in pooled.runs.items()
            if runs == [method] or method not in submissions.runs
        }
        return dict.fromkeys(submissions.runs, submissions) | methods

    @cached_property
    def _lines(self) -> dict[str, dict[str, Line]]:
        """By team, its line in each ranking."""
        lines: dict[str, dict[str, Line]] = {}
        for standings in (self.standings, self.standings.submissions):
            for column, ranking in standings.rankings.items():
                for line in ranking.lines.iter_rows(named=True):
                    if self._homes.get(line["team"]) is standings:
                        lines.setdefault(line["team"], {})[column] = line
        return lines

    @cached_property
    def _places(self) -> dict[str, dict[str, int]]:
        """By language, the rank of each team that competes and answered it."""
        rankings = self.standings.rankings.values()
        return {lang: places(each.lines, lang) for each in rankings for lang in each.languages}

    def _averages(self, team: str, home: Standings) -> Grid:
        rows = [
            [
                *(Value(home.title(column)), score(line[column])),
                Value(interval(home, team, column), line[column]),
                *(whole(line["rank"]), range_of_ranks(line)),
                whole(self.standings.rankings[column].rivals.height),
            ]
            for column, line in self._lines[team].items()
        ]
        headings = ["Average", "J", "95% interval", "Rank", "Rank range", "Out of"]
        return Grid("Averages", headings, rows)

    def _languages(self, team: str, home: Standings) -> Grid:
        rows, scores = [], self.standings.origin.short_headings
        for line in home.summary.filter(team=team).iter_rows(named=True):
            answered, ranks = line["missing"] < line["rows"], self._places[line["lang"]]
            cells = [
                _language(line),
                *(score(line[metric] if answered else None) for metric in scores),
                Value(interval(home, team, line["lang"]), round(line[JOINT], 9)),
                *(whole(ranks.get(team) if home is self.standings else None), whole(len(ranks))),
                *(whole(line[count]) for count in ("rows", "empty", "missing")),
            ]
            rows.append(cells)
        rest = ("95% interval of J", "Rank", "Out of", "Rows", "Empty", "Missing")
        return Grid("By language", ["Language", *scores.values(), *rest], rows)

    def _costs(self, lines: list[Line]) -> Grid:
        origin = self.standings.origin
        causes = {m.name: origin.short_headings[m.name] for m in origin.protocol.definition.metrics}
        causes[UNANSWERED] = "No output"
        rows = []
        for line in sorted(lines, key=lambda line: self.standings.languages.index(line["lang"])):
            dearest = max(causes, key=line.__getitem__)
            worst = Value(causes[dearest] if line[dearest] > 0 else None)
            rows.append([_language(line), worst, *(score(line[cause]) for cause in causes)])
        note = (
            "How far J would rise if one factor were perfect and the others stayed as they are. "
            "The last column is the share of empty and missing outputs."
        )
        return Grid("What costs most", ["Language", "Costs most", *causes.values()], rows, note)


def left_words(details: Details, standings: Standings) -> dict[str, LeftWords]:
    """By team, the words that it most often leaves in rows that stay toxic."""
    if details.left_words is None:
        return {}
    metric = standings.origin.protocol.aspects["toxicity"]
    note = (
        f"Of the words that polite rewrites mostly drop, those kept most often where "
        f"{metric.heading} is under {POLITE}, with their numbers of rows."
    )
    found = {}
    for team, lines in _by_team(details.left_words).items():
        by_language = {
            line["lang"]: list(zip(line["word"], line["rows"], strict=True)) for line in lines
        }
        languages = [
            {"lang": lang, "name": NAMES.get(lang, lang), "words": by_language[lang]}
            for lang in standings.languages
            if lang in by_language
        ]
        found[team] = LeftWords("Words left in rows that stay toxic", note, languages)
    return found


def findings_grid(title: str, findings: Sequence[Finding]) -> Grid:
    rows = [
        [Value(each.severity), Value(each.code), Value(each.lang), Value(visible(each.message))]
        for each in findings
    ]
    return Grid(title, ["Severity", "Code", "Language", "Message"], rows)


def _lengths(lines: list[Line]) -> Grid:
    rows = [
        [Value(LENGTHS[line["quarter"]]), score(line[JOINT]), whole(line["rows"])] for line in lines
    ]
    note = (
        "Sources are divided by their number of characters, within each language that was answered."
    )
    return Grid("By length of source", ["Sources", "J", "Rows"], rows, note)


def _language(line: Line) -> Value:
    return Value(NAMES.get(line["lang"], line["lang"]))


def _by_team(frame: pl.DataFrame) -> dict[str, list[Line]]:
    return {team: lines.rows(named=True) for (team,), lines in frame.group_by("team")}
