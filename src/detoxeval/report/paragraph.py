"""The paragraph of a paper that says how the numbers were computed, and the works that it cites."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from detoxeval.core.errors import count
from detoxeval.models.lite2 import BASE
from detoxeval.protocols.base import Metric
from detoxeval.report import captions
from detoxeval.report.latex import breakable, signed
from detoxeval.report.tables import methods_table
from detoxeval.standings.analysis import Analysis
from detoxeval.standings.standings import Standings

_BIBLIOGRAPHY = Path(__file__).with_name("references.bib")
# A key that the user's own bibliography had too would be an error in BibTeX.
_KEY_PREFIX = "detoxeval:"


def _cite(*works: str) -> str:
    return rf"~\cite{{{','.join(_KEY_PREFIX + work for work in works)}}}"


_PROTOCOLS = {
    "pan2025": f"which follows the evaluator of TextDetox 2025{_cite('textdetox2025')}",
    "pan2025-paper": f"which follows the overview of TextDetox 2025{_cite('textdetox2025')}",
    "pan2024": f"which follows the evaluator of TextDetox 2024{_cite('textdetox2024')}",
    "russe2022": f"which follows the evaluator of RUSSE 2022{_cite('russe2022')}",
    "paradetox2024": f"which follows the evaluator of PseudoParaDetox{_cite('pseudoparadetox')}",
    "lite2": "whose model reads no reference. It learnt from model-written rewrites, "
    "and from people's ratings in "
    f"TextDetox 2024{_cite('textdetox2024')} and RUSSE 2022{_cite('russe2022')}",
}
# By name and not by role, so that a model which the user replaced is not cited.
_MODELS = {
    "sentence-transformers/LaBSE": _cite("labse"),
    BASE: _cite("debertav3", "multilingual-nli"),
    "myyycroft/XCOMET-lite": _cite("xcomet-lite"),
}
_MEASURES = {
    "bleu_counts": f"sacreBLEU's corpus score{_cite('bleu', 'sacrebleu')}",
    "chrf_counts": f"sacreBLEU's corpus score{_cite('chrf', 'sacrebleu')}",
    "chrf": f"sacreBLEU's sentence chrF{_cite('chrf', 'sacrebleu')}",
    "bertscore": f"the F1 of BERTScore{_cite('bertscore')}",
}


def evaluation(analysis: Analysis, models: Mapping[str, str], referenced: Sequence[str]) -> str:
    """The paragraph as LaTeX. `models` are names by role, and `referenced` are languages."""
    standings = analysis.standings
    if standings.summary.is_empty():
        return "% No method was scored.\n"
    tables = (methods_table(standings, each) for each in analysis.comparisons.values())
    sentences = [
        _test_set(standings, referenced),
        *_scores(standings, models),
        *map(breakable, [*_means(standings), *captions.provenance(standings), *_tests(analysis)]),
        signed(" and ".join(dict.fromkeys(table.signature for table in tables))),
    ]
    about = f"% Made by detoxeval. It cites the entries of {_BIBLIOGRAPHY.name}."
    # Models' names are long, and a column is narrow.
    return "\n".join([about, r"{\emergencystretch=4em", *sentences, r"\par}", ""])


def bibliography(text: str) -> str:
    """The BibTeX entries that a text cites."""
    cited = set(re.findall(rf"{_KEY_PREFIX}[\w-]+", text))
    entries = _BIBLIOGRAPHY.read_text("utf-8").strip().split("\n\n")
    return "".join(f"{entry}\n\n" for entry in entries if re.split("[{,]", entry)[1] in cited)


def _test_set(standings: Standings, referenced: Sequence[str]) -> str:
    texts = count(max(standings.submissions.rows(standings.languages).values()), "text")
    references = "with references" if referenced else "without references"
    if referenced and len(referenced) < len(standings.languages):
        references += f" in {_languages(referenced)}"
    return breakable(f"We evaluate on {texts} in {_languages(standings.languages)}, {references}.")


def _scores(standings: Standings, models: Mapping[str, str]) -> Iterator[str]:
    protocol = standings.origin.protocol
    used = f"We score with detoxeval {version('detoxeval')} under the protocol {protocol.label}"
    yield ", ".join(filter(None, [breakable(used), _PROTOCOLS.get(protocol.name)])) + "."
    yield f"Each output is scored for {_described(protocol.definition.metrics, models)}."
    yield (
        f"Its joint score J {'is the product of' if protocol.is_product else 'combines'} these, "
        "and an empty or missing output gets a J of 0."
    )
    if protocol.side_metrics:
        yield f"Beside J we report {_described(protocol.side_metrics, models)}."


def _described(metrics: Sequence[Metric], models: Mapping[str, str]) -> str:
    """Some metrics with what computes them, which is named once for all that share it."""
    by_means: dict[str, list[str]] = {}
    for metric in metrics:
        role = metric.measure.name
        means = [_MEASURES[role]] if role in _MEASURES else []
        if model := models.get(role):
            means.append(f"the model {breakable(model)}{_MODELS.get(model, '')}")
        remarks = [metric.meaning, "" if metric.higher_is_better else "lower is better"]
        remark = "; ".join(filter(None, remarks))
        name = (metric.title or metric.name.upper()) + (f" ({remark})" if remark else "")
        key = "a function of our own" if metric.is_function else " with ".join(means)
        by_means.setdefault(key, []).append(breakable(name))
    return "; ".join(
        captions.listed(names) + (f", using {means}" if means else "")
        for means, names in by_means.items()
    )


def _means(standings: Standings) -> Iterator[str]:
    yield "A language's J is the mean over its texts."
    for column, languages in standings.averages.items():
        if len(languages) > 1:
            yield f"{column} is the mean over {_languages(languages)}."


def _tests(analysis: Analysis) -> Iterator[str]:
    rankings = analysis.standings.rankings.values()
    if all(ranking.rivals.height < 2 for ranking in rankings):
        return
    settings = analysis.standings.first_ranking.settings
    baselines = [each for each in analysis.comparisons.values() if each.baseline]
    names = (each.ranking.by_team[str(each.baseline)]["name"] for each in baselines)
    which = f"from {next(names)}" if baselines else "in J"
    test = "a paired permutation test"
    if any(ranking.tests.signature for ranking in rankings):
        test = (
            "Banerjee's t-test, which counts the variance of both the texts and the runs, "
            f"or by {test} where no runs vary"
        )
    correction = "Holm's" if settings.correction == "holm" else "no"
    yield f"Differences {which} are tested by {test}."
    yield (
        f"Tests are two-sided at the level {settings.alpha:g}, "
        f"with {correction} correction for multiple comparisons."
    )


def _languages(codes: Sequence[str]) -> str:
    return captions.listed(list(map(captions.language, codes)))
