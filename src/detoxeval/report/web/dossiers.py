"""Each team's own tables: its averages, its place in each language, and where it loses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from detoxeval.core.errors import Finding
from detoxeval.protocols.base import JOINT
from detoxeval.report.captions import language
from detoxeval.report.tables import interval
from detoxeval.report.text import visible
from detoxeval.report.web import charts
from detoxeval.report.web.explanations import ranking_name, rated_by, terms_of, whose
from detoxeval.report.web.parts import Grid, Value, Who
from detoxeval.report.web.sections import absence, range_of_ranks, score, whole
from detoxeval.standings.details import LENGTHS, UNANSWERED, Details
from detoxeval.standings.roster import places
from detoxeval.standings.standings import Standings

_Record = dict[str, Any]


@dataclass(frozen=True)
class Dossier:
    """The tables of one method or submission. None of them holds a text of the task."""

    who: Who
    grids: list[Grid]


def dossiers_of(
    standings: Standings, others: Sequence[Standings], details: Details
) -> dict[str, Dossier]:
    """Everyone's tables, in the order of the first ranking: methods, runs, and then references.

    `others` are the standings of judges and people.
    """
    costs = details.costs.rows_by_key("team", named=True)
    by_length = details.by_length.rows_by_key("team", named=True)
    rankings = standings.rankings.values()
    ranks = {lang: places(each.lines, lang) for each in rankings for lang in each.languages}
    sources = [(each, _homes(each)) for each in (standings, *others) if each.rankings]
    dossiers = {}
    methods = {run: method for method, runs in standings.runs.items() for run in runs}
    for team, home in _homes(standings).items():
        grids = [_averages(team, homes[team], each) for each, homes in sources if team in homes]
        if home is not standings and team in methods:
            ranked = _averages(methods[team], standings, standings)
            name = charts.who(standings.first_ranking.by_team[methods[team]]).name
            grids.insert(1, replace(ranked, title=f"{ranked.title} of {name}, as ranked", terms={}))
        grids.append(_languages(team, home, ranks, is_ranked=home is standings))
        if team in costs:
            grids += [_costs(costs[team], home, team), _lengths(by_length[team], standings)]
        dossiers[team] = Dossier(charts.who(home.first_ranking.by_team[team]), grids)
    return dict(sorted(dossiers.items(), key=lambda each: each[1].who.kind == "reference"))


def _homes(standings: Standings) -> dict[str, Standings]:
    """For each method and each submission, the standings that have its line."""
    submissions = standings.submissions
    # A run that bears its method's name keeps its own scores, unless it is the only one.
    homes = {
        method: standings
        for method in standings.first_ranking.by_team
        if standings.runs[method] == [method] or method not in submissions.runs
    }
    for team in submissions.first_ranking.by_team:
        homes.setdefault(team, submissions)
    return homes


def _averages(team: str, home: Standings, standings: Standings) -> Grid:
    rows = []
    for column, ranking in home.rankings.items():
        line, rivals = ranking.by_team[team], standings.rankings[column].rivals.height
        value = score(line[column])
        if line[column] is None:
            value = absence(line["kind"], home)
        ends = Value(interval(home, team, column), line[column])
        place = whole(line["rank"]), whole(rivals), range_of_ranks(line)
        rows.append([Value(ranking_name(home, ranking)), value, *place, ends])
    headings = ["Languages", "J", "Rank", "Out of", "Rank range", "95% interval"]
    # The first source's table has explained them, unless it is this one.
    terms = {} if home.origin.raters else terms_of(home, [*headings, *home.rankings])
    return Grid(
        f"{whose(home.origin)}: averages", headings, rows, rated_by(home.origin), terms=terms
    )


def _languages(
    team: str, home: Standings, ranks: dict[str, dict[str, int]], *, is_ranked: bool
) -> Grid:
    """`ranks` has, by language, the rank of each line that competes and answered it."""
    rows, metrics = [], {**home.origin.short_headings}
    del metrics[JOINT]
    for lang, line in home.summaries[team].items():
        cells = [absence(home.roster.kind(team), home), *[Value(None)] * (len(metrics) + 6)]
        if _has_entered(line):
            cells = [
                score(line[JOINT]),
                whole(ranks[lang].get(team) if is_ranked else None),
                whole(len(ranks[lang])),
                *(score(line[metric]) for metric in metrics),
                Value(interval(home, team, lang), round(line[JOINT], 9)),
                *(whole(line[count]) for count in ("rows", "empty", "missing")),
            ]
        rows.append([Value(language(lang)), *cells])
    headings = ["Language", "J", "Rank", "Out of", *metrics.values(), "95% interval of J"]
    headings += ["Rows", "Empty", "Missing"]
    terms = terms_of(home, metrics.values())
    hints = {"Rows": "of all runs"} if len(home.runs[team]) > 1 else {}
    return Grid(f"{whose(home.origin)}: by language", headings, rows, hints=hints, terms=terms)


def _has_entered(line: _Record) -> bool:
    return bool(line["missing"] < line["rows"])


def _costs(lines: list[_Record], home: Standings, team: str) -> Grid:
    origin = home.origin
    causes = {m.name: origin.short_headings[m.name] for m in origin.protocol.definition.metrics}
    causes[UNANSWERED] = "No output"
    rows = []
    for line in sorted(lines, key=lambda line: home.languages.index(line["lang"])):
        if _has_entered(home.summaries[team][line["lang"]]):
            dearest = max(causes, key=line.__getitem__)
            worst = Value(causes[dearest] if line[dearest] > 0 else None)
            rows.append([Value(language(line["lang"])), worst, *(score(line[c]) for c in causes)])
    note = (
        "How far J would rise if one factor were perfect and the others stayed as they are. "
        "The last column is the share of empty and missing outputs."
    )
    headings = ["Language", "Costs most", *causes.values()]
    return Grid(f"{whose(origin)}: what costs most", headings, rows, note)


def _lengths(lines: list[_Record], standings: Standings) -> Grid:
    rows = [
        [Value(LENGTHS[line["quarter"]]), score(line[JOINT]), whole(line["rows"])] for line in lines
    ]
    note = (
        "Sources are divided by their number of characters, within each language that was answered."
    )
    title = f"{whose(standings.origin)}: by length of source"
    return Grid(title, ["Sources", "J", "Rows"], rows, note)


def findings_grid(
    title: str, findings: Sequence[Finding], to_rows: Mapping[str, str] | None = None
) -> Grid:
    """A table of findings. Given the address `to_rows`, each links to the rows that it cites."""
    rows = []
    if not any(map(_cited_rows, findings)):
        to_rows = None
    for each in findings:
        cells = [Value(each.severity), Value(each.code), Value(each.lang and language(each.lang))]
        if to_rows is not None:
            cited = _cited_rows(each)
            link = {**to_rows, "rows": ",".join(cited)} if cited else None
            hint = "the first ones" if re.search(r"\d and [\d,]+ more", each.message) else None
            cells.append(Value(", ".join(cited) or None, link=link, hint=hint))
        rows.append([*cells, Value(visible(each.message))])
    headings = ["Severity", "Code", "Language", *([] if to_rows is None else ["Rows"]), "Message"]
    return Grid(title, headings, rows)


def _cited_rows(finding: Finding) -> list[str]:
    """The test rows that a finding's message lists, or else the first that it concerns."""
    if listed := re.search(r"test rows? (\d+(?:, \d+)*)", finding.message):
        return listed[1].split(", ")
    return [] if finding.row is None else [str(finding.row)]
