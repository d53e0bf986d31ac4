"""Each team's own tables: its averages, its place in each language, and where it loses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from detoxeval.core.errors import Finding
from detoxeval.protocols.base import JOINT
from detoxeval.report.captions import language
from detoxeval.report.tables import interval
from detoxeval.report.text import visible
from detoxeval.report.web import charts
from detoxeval.report.web.parts import Grid, Value, Who
from detoxeval.report.web.sections import range_of_ranks, score, whole
from detoxeval.standings.details import LENGTHS, POLITE, UNANSWERED, Details
from detoxeval.standings.roster import places
from detoxeval.standings.standings import Standings

_Record = dict[str, Any]


@dataclass(frozen=True)
class Dossier:
    """The tables of one method or submission. None of them holds a text of the task."""

    who: Who
    grids: list[Grid]


def dossiers_of(standings: Standings, details: Details) -> dict[str, Dossier]:
    """Everyone's tables, the methods first, in the order of the first ranking."""
    costs = details.costs.rows_by_key("team", named=True)
    by_length = details.by_length.rows_by_key("team", named=True)
    rankings = standings.rankings.values()
    ranks = {lang: places(each.lines, lang) for each in rankings for lang in each.languages}
    dossiers = {}
    for team, home in _homes(standings).items():
        by_language = _languages(team, home, ranks, is_ranked=home is standings)
        grids = [_averages(team, home, standings), by_language]
        if team in costs:
            grids += [_costs(costs[team], standings), _lengths(by_length[team])]
        dossiers[team] = Dossier(charts.who(home.first_ranking.by_team[team]), grids)
    return dossiers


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
        ends = Value(interval(home, team, column), line[column])
        place = whole(line["rank"]), range_of_ranks(line), whole(rivals)
        rows.append([Value(home.title(column)), score(line[column]), ends, *place])
    return Grid("Averages", ["Average", "J", "95% interval", "Rank", "Rank range", "Out of"], rows)


def _languages(
    team: str, home: Standings, ranks: dict[str, dict[str, int]], *, is_ranked: bool
) -> Grid:
    """`ranks` has, by language, the rank of each line that competes and answered it."""
    rows, scores = [], home.origin.short_headings
    for lang, line in home.summaries[team].items():
        answered = line["missing"] < line["rows"]
        cells = [
            Value(language(lang)),
            *(score(line[metric] if answered else None) for metric in scores),
            Value(interval(home, team, lang), round(line[JOINT], 9)),
            whole(ranks[lang].get(team) if is_ranked else None),
            whole(len(ranks[lang])),
            *(whole(line[count]) for count in ("rows", "empty", "missing")),
        ]
        rows.append(cells)
    rest = ("95% interval of J", "Rank", "Out of", "Rows", "Empty", "Missing")
    return Grid("By language", ["Language", *scores.values(), *rest], rows)


def _costs(lines: list[_Record], standings: Standings) -> Grid:
    origin = standings.origin
    causes = {m.name: origin.short_headings[m.name] for m in origin.protocol.definition.metrics}
    causes[UNANSWERED] = "No output"
    rows = []
    for line in sorted(lines, key=lambda line: standings.languages.index(line["lang"])):
        dearest = max(causes, key=line.__getitem__)
        worst = Value(causes[dearest] if line[dearest] > 0 else None)
        rows.append([Value(language(line["lang"])), worst, *(score(line[each]) for each in causes)])
    note = (
        "How far J would rise if one factor were perfect and the others stayed as they are. "
        "The last column is the share of empty and missing outputs."
    )
    return Grid("What costs most", ["Language", "Costs most", *causes.values()], rows, note)


def left_words(details: Details, standings: Standings) -> dict[str, object]:
    """By team, the words that it most often leaves in rows that stay toxic.

    They are words of the task's texts, so a page hides them until they are asked for.
    """
    if details.left_words is None:
        return {}
    metric = standings.origin.protocol.aspects["toxicity"]
    title = "Words left in rows that stay toxic"
    note = (
        f"Of the words that polite rewrites mostly drop, those kept most often where "
        f"{metric.heading} is under {POLITE}, with their numbers of rows."
    )
    found: dict[str, object] = {}
    for team, lines in details.left_words.rows_by_key("team", named=True).items():
        words = {line["lang"]: list(zip(line["word"], line["rows"], strict=True)) for line in lines}
        languages = [
            {"lang": lang, "name": language(lang), "words": words[lang]}
            for lang in standings.languages
            if lang in words
        ]
        found[team] = {"title": title, "note": note, "languages": languages}
    return found


def findings_grid(title: str, findings: Sequence[Finding]) -> Grid:
    rows = [
        [Value(each.severity), Value(each.code), Value(each.lang), Value(visible(each.message))]
        for each in findings
    ]
    return Grid(title, ["Severity", "Code", "Language", "Message"], rows)


def _lengths(lines: list[_Record]) -> Grid:
    rows = [
        [Value(LENGTHS[line["quarter"]]), score(line[JOINT]), whole(line["rows"])] for line in lines
    ]
    note = (
        "Sources are divided by their number of characters, within each language that was answered."
    )
    return Grid("By length of source", ["Sources", "J", "Rows"], rows, note)
