"""Every assessment. They are made in this order, and a later one may use what an earlier left."""

from detoxeval.assessments.automatic import Automatic
from detoxeval.assessments.base import Assessment, Drawing
from detoxeval.assessments.checkpoints import Checkpoints
from detoxeval.assessments.drawings import Figures, Pdf
from detoxeval.assessments.overview import Overview
from detoxeval.assessments.subsets import Subsets
from detoxeval.config.schema import Config, Phase
from detoxeval.human.assessment import Human
from detoxeval.human.meta_evaluation import MetaEval
from detoxeval.judge.assessment import Judged
from detoxeval.metamorphic.assessment import Metamorphic

ASSESSMENTS: list[type[Assessment]] = [
    Checkpoints,
    Automatic,
    Subsets,
    Judged,
    Human,
    MetaEval,
    Metamorphic,
    Overview,
    Pdf,
    Figures,
]

TARGETS = [name for kind in ASSESSMENTS for name in kind.targets[:1]]
"""The optional targets of the workflow."""
DRAWINGS = [kind.targets[0] for kind in ASSESSMENTS if issubclass(kind, Drawing)]
"""The folders of results that have a record of their own."""


def offered_assessments(config: Config, phase: Phase) -> list[Assessment]:
    """All that the config allows for a phase."""
    return [assessment for kind in ASSESSMENTS for assessment in kind.offered(config, phase)]
