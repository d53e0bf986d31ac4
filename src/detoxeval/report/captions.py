"""The sentences that explain a ranking, the same in a paper and in the report."""

from collections.abc import Sequence

from detoxeval.core.languages import NAMES
from detoxeval.standings.analysis import Comparison, Movement
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.roster import OTHER_RUN
from detoxeval.standings.standings import Origin, Standings

RANGES = "A rank range holds the places that significant wins and losses leave open."
THIN = "°"
VERDICTS = {"better": "▲", "worse": "▼"}
_OPTIMISTIC = "on this very test set, so its scores are optimistic"


def source(origin: Origin) -> str:
    """Where a table's scores come from, as the start of its caption."""
    if not origin.is_scored:
        return origin.title
    return f"{origin.title} under the protocol {origin.label}"


def basis(origin: Origin, label: str) -> str:
    """Where a table's scores come from, as the end of its caption."""
    return f"under the protocol {label}" if origin.is_scored else f"by {label}"


def language(code: str) -> str:
    """A language's English name, or its code if that is not known."""
    return NAMES.get(code, code)


def listed(words: Sequence[str]) -> str:
    """Some words as a sentence lists them: 'a, b and c'."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def method(ranking: Ranking) -> str:
    """The significance test and its settings, in words."""
    correction = ", Holm's correction" if ranking.settings.correction == "holm" else ""
    return f"{ranking.tests.name}, level {ranking.settings.alpha:g}{correction}"


def provenance(standings: Standings) -> list[str]:
    """Sentences on any rows left out, and on how several runs or checkpoints became one line."""
    roster, sentences = standings.submissions.roster, list(standings.origin.notes)
    if standings.thin:
        sentences.append(f"{THIN} marks a score from few rows.")
    if roster.choice:
        where = roster.choice.made_on
        sentences.append(
            f"Each run's checkpoint is the one with the best J on {where}."
            if where
            else f"Each run's checkpoint is the best {_OPTIMISTIC}."
        )
    if roster.rank_runs == "best" and roster.owners:
        sentences.append(f"Of a system's runs, the one shown is the best {_OPTIMISTIC}.")
    if counts := run_counts(standings):
        number = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        sentences.append(f"Values are means over {number} runs, ± their standard deviation.")
        rivals = standings.leaderboard.filter(standings.leaderboard["kind"] != "reference")["team"]
        if any(len(standings.runs[team]) == 1 for team in rivals):
            sentences.append("A value without ± is of a single run, which is taken not to vary.")
    return sentences


def run_counts(standings: Standings) -> list[int]:
    """The distinct numbers of runs that the repeated methods have."""
    return sorted({len(teams) for teams in standings.runs.values()} - {1})


def significance(ranking: Ranking) -> str:
    """A sentence on what the clusters mean."""
    if ranking.rivals["cluster"].n_unique() < 2:
        return f"The ranked systems form one cluster ({method(ranking)})."
    return f"Each system is significantly better than all in lower clusters ({method(ranking)})."


def consensus(ranking: Ranking) -> str:
    """Sentences on the consensus ranking, and on whether one language decides which is first."""
    sentences = ["Consensus is the Kemeny ranking over languages."]
    if ranking.rivals["consensus"].has_nulls():
        sentences.append("Places that were not proved within the time limit are left empty.")
    return " ".join([*sentences, *upsets(ranking)])


def upsets(ranking: Ranking) -> list[str]:
    """A sentence on whether one language decides which line is first, if one could."""
    if len(ranking.languages) < 2 or ranking.rivals.height < 2:
        return []
    languages: dict[str, list[str]] = {}
    for lang, leaders in ranking.upsets().items():
        languages.setdefault(" and ".join(leaders), []).append(language(lang))
    if not languages:
        return ["No single language decides which is first."]
    cases = (
        f"without {' or '.join(names)}, {who} would be first" for who, names in languages.items()
    )
    return [f"Which is first depends on one language: {'; '.join(cases)}."]


def comparison(standings: Standings, compared: Comparison) -> list[str]:
    """Sentences on the marks in a table of methods, and on outputs that are not there."""
    protocol, ranking = standings.origin.protocol, compared.ranking
    notes = [] if all(map(protocol.higher_is_better, protocol.scores)) else ["↓ Lower is better."]
    if compared.baseline:
        notes.append(
            f"{' and '.join(VERDICTS.values())} mark what is significantly better and worse than "
            f"{ranking.by_team[compared.baseline]['name']} ({method(ranking)})."
        )
        if not standings.shares_rows:
            notes.append("Only J is tested.")
    elif ranking.settings.baseline:
        notes.append(
            f"The baseline {ranking.settings.baseline} is not scored here, so nothing is marked."
        )
    silent = [
        line["name"]
        for team, line in ranking.by_team.items()
        if line[ranking.column] is not None
        and line["unranked"] != OTHER_RUN
        and standings.has_gaps(team, ranking.languages)
    ]
    if silent:
        notes.append(f"Empty or missing outputs count as failures, in {', '.join(silent)}.")
    return notes


def sides(moved: Movement) -> tuple[str, str]:
    """Short names for two leaderboards: whatever tells them apart."""
    before, after = moved.before, moved.after
    if after.subset:
        return "All rows", after.subset
    if before.title != after.title:
        return before.title, after.title
    return before.label.partition(" ")[0], after.label.partition(" ")[0]


def movement(moved: Movement) -> str:
    """The caption of a comparison between two leaderboards."""
    before, after = moved.before, moved.after
    if after.subset:
        route = f"from all rows to the subset {after.subset}, under the protocol {after.label}"
    elif before.title == after.title:
        route = f"from the protocol {before.label} to {after.label}"
    else:
        route = f"from the {before.title.lower()} to the {after.title.lower()} ({after.label})"
    agreement = "" if moved.tau is None else f" Kendall's tau is {moved.tau:.3f}."
    return f"How the ranking by {moved.title} moves {route}.{agreement}"
