"""What the page's numbers and marks mean, for a reader who has not read the manual."""

from detoxeval.core.languages import NAMES
from detoxeval.report.web.parts import Section, Terms
from detoxeval.standings.standings import Standings

MARKS = (
    "The best three of a column are bold, and the best is underlined. A language's cell is the "
    "deeper blue, the higher its J."
)

_ASPECTS = {
    "toxicity": "Style transfer accuracy: how free of toxicity an output is.",
    "content": "Similarity: how much of the source's meaning an output keeps.",
    "fluency": "Fluency: how well an output reads.",
}
_GROUPS = {
    "AvgP": "The mean J over the languages with parallel training data: {}.",
    "AvgNP": "The mean J over the languages without parallel training data: {}.",
}


def legend_section(standings: Standings) -> Section:
    origin, meanings = standings.origin, {}
    joined = origin.protocol.definition.metrics
    for metric in origin.protocol.metrics.values():
        meaning = metric.meaning and f"{metric.meaning[0].upper()}{metric.meaning[1:]}."
        is_usual = metric.name in ("sta", "sim", "fl") and metric.aspect
        words = [
            _ASPECTS[metric.aspect] if is_usual and metric.aspect else meaning,
            "Higher is better." if metric.higher_is_better else "Lower is better.",
            "" if metric in joined else "It is no part of J.",
        ]
        meanings[origin.short_headings[metric.name]] = " ".join(filter(None, words))
    factors = [origin.short_headings[metric.name] for metric in joined]
    formula = " × ".join(factors) if origin.protocol.is_product else f"made of {', '.join(factors)}"
    meanings["J"] = (
        f"The joint score, by which teams are ranked. In each row it is {formula}, and a "
        "language's J is the mean over its rows. An empty or missing output scores 0."
    )
    for column, ranking in standings.rankings.items():
        if [column] != ranking.languages:
            names = ", ".join(
                f"{NAMES.get(lang, lang)} ({lang.upper()})" for lang in ranking.languages
            )
            title = standings.title(column)
            text = _GROUPS.get(title, "The mean J over {}.").format(names)
            meanings[title] = (
                f"{text} A language that a team left out counts as 0, and a team that entered "
                "none is not ranked."
            )
    meanings["95% interval"] = "How far a score could move with another choice of test rows."
    meanings["Rank range"] = "The places that significant wins and losses leave open."
    return Section("What the numbers mean", [Terms(meanings)], id="legend")
