"""Every assessment, and the making of their results."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Any

from detoxeval.assessments.automatic import Automatic
from detoxeval.assessments.base import Assessment, Drawing, NeededResults, Result, Scores
from detoxeval.assessments.checkpoints import Checkpoints
from detoxeval.assessments.drawings import Figures, Pdf
from detoxeval.assessments.overview import Overview
from detoxeval.assessments.paper import Paper
from detoxeval.assessments.subsets import Subsets
from detoxeval.config.schema import Config, Phase
from detoxeval.core.errors import DetoxevalError
from detoxeval.human.assessment import Human
from detoxeval.human.meta_evaluation import MetaEval
from detoxeval.judge.assessment import Judged
from detoxeval.metamorphic.assessment import Relations
from detoxeval.workspace import layout

ASSESSMENTS: list[type[Assessment[Any]]] = [
    Checkpoints,
    Automatic,
    Subsets,
    Judged,
    Human,
    MetaEval,
    Relations,
    Paper,
    Overview,
    Pdf,
    Figures,
]
"""In the order of their sections on the page, and of their parts of a run's summary."""

TARGETS = [kind.targets[0] for kind in ASSESSMENTS if kind.targets]
"""The optional targets of the workflow."""
DRAWINGS = [kind.targets[0] for kind in ASSESSMENTS if issubclass(kind, Drawing)]
"""The folders of results that have a record of their own."""


def offered_assessments(config: Config, phase: Phase) -> list[Assessment[Any]]:
    """All that the config allows for a phase."""
    return [assessment for kind in ASSESSMENTS for assessment in kind.offered(config, phase)]


def require_own_names(assessments: Sequence[Assessment[Any]]) -> None:
    """Refuse a key or a file that two of a board's assessments share, since one would be lost."""
    owners = dict.fromkeys((f"the file {layout.RUN_RECORD}", f"the file {layout.JOURNAL}"), "A run")
    for assessment in assessments:
        kind = type(assessment).__name__
        files = (f"the file {name}" for name in assessment.file_names)
        for name in (f"the key '{assessment.key}'", *files):
            if name in owners:
                raise DetoxevalError(f"{owners[name]} and {kind} both have {name}. Rename one.")
            owners[name] = kind


def assess_all(assessments: Sequence[Assessment[Any]], scores: Scores) -> dict[str, Result]:
    """Each one's result, by its key. It is made after those that it needs, and sees no others."""
    by_key = {each.key: each for each in assessments}

    def others(key: str, *kinds: type[Assessment[Any]]) -> list[str]:
        return [each.key for each in assessments if isinstance(each, kinds) and each.key != key]

    results: dict[str, Result] = {}
    needs = {each.key: others(each.key, *each.needs) for each in assessments}
    for key in TopologicalSorter(needs).static_order():
        needed = {kind: [results[name] for name in others(key, kind)] for kind in by_key[key].needs}
        results[key] = by_key[key].assess(scores, NeededResults(needed))
    return results
