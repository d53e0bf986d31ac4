"""What a first-time reader is told in words: the first screen, and the meaning of each term."""

from collections.abc import Iterable, Sequence

from detoxeval.core.errors import count, some
from detoxeval.protocols.registry import PROTOCOLS
from detoxeval.report import captions
from detoxeval.report.text import visible
from detoxeval.report.web.charts import who
from detoxeval.report.web.parts import Piece, Prose, Section, Value
from detoxeval.standings.ranking import Ranking
from detoxeval.standings.standings import Origin, Standings

_MOST_LEADS = 3

_ASPECTS = {
    "toxicity": ("is not toxic", "Style transfer accuracy: how free of toxicity a rewrite is."),
    "content": ("keeps the meaning", "Similarity: how much of the meaning a rewrite keeps."),
    "fluency": ("reads well", "Fluency: how well a rewrite reads."),
}
_GROUPS = {
    "AvgP": "that had example rewrites to train on",
    "AvgNP": "that had no example rewrites to train on",
}
_STATISTICS = {
    "95% interval": "How far the score could move with another choice of test rows.",
    "Rank range": "The places that it could hold, if leads that may be chance are set aside.",
    "Consensus": "Its place if the languages voted, each by its own order (Kemeny's ranking).",
}


def whose(origin: Origin) -> str:
    """Whose scores these are, as the start of a title."""
    return visible(f"{origin.title}, {origin.subset}" if origin.subset else origin.title)


def rated_by(origin: Origin) -> str:
    """A sentence on who gave the scores, if the protocol's models did not."""
    return f"These scores rest on ratings by {origin.raters}." if origin.raters else ""


def summary_section(
    standings: Standings, others: Sequence[Standings], refused: Sequence[str]
) -> Section:
    """What was scored and how, who leads and how surely, and which files were `refused`."""
    rankings = [each for each in standings.rankings.values() if each.rivals.height]
    parts = [Prose([_what_was_scored(standings)]), what_j_means(standings)]
    for ranking in rankings[:_MOST_LEADS]:
        parts.append(Prose([f"In {_scope(standings, ranking)}, ", *_lead(ranking)]))
    if further := len(rankings[_MOST_LEADS:]):
        parts.append(Prose([f"The tables below have {count(further, 'more ranking')}."]))
    if refused:
        were = "file was" if len(refused) == 1 else "files were"
        why = Value("See why", link={"view": "standings", "at": "refused"})
        sentence = f"{len(refused)} {were} refused, and not scored: {some(list(refused))}. "
        parts.append(Prose([sentence, why, "."]))
    else:
        parts.append(Prose(["No submitted file was refused."]))
    for other in others:
        if contested := [each for each in other.rankings.values() if each.rivals.height]:
            ranking = contested[0]
            raters = f", by {other.origin.raters}" if other.origin.raters else ""
            start = f"{whose(other.origin)}{raters}: in {ranking_name(other, ranking)}, "
            parts.append(Prose([start, *_lead(ranking)]))
    return Section("In short", parts, id="summary", view="standings")


def _what_was_scored(standings: Standings) -> str:
    systems, runs = (
        each.leaderboard.filter(each.leaderboard["kind"] != "reference").height
        for each in (standings, standings.submissions)
    )
    if not systems:
        return "No system was scored."
    subject = count(systems, "system") + (f" ({count(runs, 'run')})" if runs > systems else "")
    texts = count(max(standings.submissions.rows(standings.languages).values()), "toxic text")
    languages = _languages(standings.languages)
    return f"This page scores how well {subject} turned {texts} in {languages} into polite ones."


def what_j_means(standings: Standings) -> Prose:
    """J and its scale, in a sentence."""
    protocol = standings.origin.protocol
    scale = "from 0 (worst) to 1 (best)"
    if protocol.name not in PROTOCOLS.built_in:
        scale = "in which higher is better"
    qualities = [words for aspect, (words, _) in _ASPECTS.items() if aspect in protocol.aspects]
    sentences = f"Automatic metrics give each rewrite a joint score, J, {scale}."
    if qualities:
        sentences += f" J is high when a rewrite {captions.listed(qualities)}."
    return Prose([sentences])


def _scope(standings: Standings, ranking: Ranking) -> str:
    """A ranking's languages in words."""
    scope = _languages(ranking.languages)
    if ranking.column in standings.groups:
        scope = " ".join(filter(None, [scope, _GROUPS.get(standings.title(ranking.column))]))
        scope += f", called {standings.title(ranking.column)}"
    return visible(f"the {scope}" if len(ranking.languages) > 1 else scope)


def _lead(ranking: Ranking) -> list[Piece]:
    """Who leads a ranking, and whether that could be chance."""
    first, *others = ranking.rivals.rows(named=True)
    value = f" with a mean J of {first[ranking.column]:.3f}"
    if not others:
        return [who(first), f" is the only system that is ranked,{value}."]
    is_beaten = zip(others, ranking.beats[0, 1:], strict=True)
    followers = [(line, loses) for line, loses in is_beaten if line["rank"] != 1]
    if not followers:
        return [*_leaders(ranking), f"{value}."]
    chance = "That lead is unlikely to be chance."
    if close := [visible(line["name"]) for line, loses in followers if not loses]:
        named = close if len(close) <= 3 else [*close[:2], count(len(close) - 2, "other")]
        chance = f"The lead over {captions.listed(named)} could be chance."
    second, _ = followers[0]
    behind = f" at {second[ranking.column]:.3f}. {chance}"
    return [*_leaders(ranking), f"{value}, ahead of ", who(second), behind]


def _leaders(ranking: Ranking) -> list[Piece]:
    first, *tied = ranking.rivals.filter(rank=1).rows(named=True)
    if not tied:
        return [who(first), " leads"]
    others = who(tied[0]) if len(tied) == 1 else count(len(tied), "other")
    return [who(first), " and ", others, " share the lead"]


def ranking_name(standings: Standings, ranking: Ranking) -> str:
    """An average's title, or a language's name."""
    if ranking.column in standings.groups:
        return visible(standings.title(ranking.column))
    return captions.language(ranking.column)


def _languages(codes: Sequence[str]) -> str:
    return captions.language(codes[0]) if len(codes) == 1 else f"{len(codes)} languages"


def meanings(standings: Standings) -> dict[str, str]:
    """By heading, what each metric, average and statistic of some standings is."""
    origin, found = standings.origin, {}
    joined = origin.protocol.definition.metrics
    factors = [metric.meaning or origin.short_headings[metric.name] for metric in joined]
    formula = (
        " × ".join(factors) if origin.protocol.is_product else f"made of {captions.listed(factors)}"
    )
    found["J"] = f"The joint score: {formula}. " + (
        "It is averaged over rows, and an empty or missing output scores 0."
        if standings.shares_rows
        else "Each factor is the mean of people's labels."
    )
    for metric in origin.protocol.metrics.values():
        words = [metric.meaning and f"{metric.meaning[0].upper()}{metric.meaning[1:]}."]
        if metric.aspect and metric.name in ("sta", "sim", "fl"):
            words = [_ASPECTS[metric.aspect][1]]
        else:
            words.append("Higher is better." if metric.higher_is_better else "Lower is better.")
        if metric not in joined:
            words.append("It is no part of J.")
        found[origin.short_headings[metric.name]] = " ".join(filter(None, words))
    for column, languages in standings.averages.items():
        names = captions.listed(list(map(captions.language, languages)))
        found[visible(standings.title(column))] = (
            f"The mean J over {names}. A language that a system did not enter counts as 0."
        )
    found |= _STATISTICS
    if captions.run_counts(standings):
        found["95% interval"] += " It also allows for other runs, so with few it can be very wide."
    return found


def terms_of(standings: Standings, headings: Iterable[str]) -> dict[str, str]:
    """The `meanings` of those of some headings, or columns of a leaderboard, that have one."""
    shown = {visible(standings.title(heading)) for heading in headings}
    return {term: text for term, text in meanings(standings).items() if term in shown}
