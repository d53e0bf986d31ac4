"""The kinds of model. A kind's module, and torch with it, is imported only to load one."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from detoxeval.core.registry import Registry
from detoxeval.core.signatures import file_digest
from detoxeval.core.specs import MODEL_KINDS_GROUP
from detoxeval.models.base import Model
from detoxeval.models.comet.checkpoint import WEIGHTS
from detoxeval.models.corrections import may_think, rebuilt_family
from detoxeval.models.lite import heads
from detoxeval.models.lite2 import weights as critic


@dataclass(frozen=True)
class ModelKind:
    """How models of one kind are loaded, and what besides their files decides their values."""

    factory: str
    """As 'module:name'. It is called with the model's folders, a device and whether to be fast."""
    recipe: str
    """Goes into the signature. Change it whenever the same files would give other values."""
    has_fast: bool = False
    """Whether `precision: fast` applies to it."""
    weights: tuple[str, ...] = ("*.safetensors", "*.bin")
    """The files to download. The first pattern that matches any is the only one taken."""
    remote: bool = False
    """It runs outside detoxeval, so its job needs a network and no GPU."""
    repeatable: bool = True
    """Whether the same values can be had again for free. If not, no cache may hold them."""
    shipped: tuple[Path, ...] = ()
    """The weights or other data that come with its package."""
    was_misread: Callable[[Path], object] | None = None
    """Given its tokenizer's folder, whether format 1 gave such a model the wrong tokens."""

    @cached_property
    def identity(self) -> str:
        return "|".join([self.recipe, *map(file_digest, self.shipped)])


_BUILT_IN = {
    "classifier": ModelKind(
        "detoxeval.models.classifier:Classifier",
        "probabilities|fp32|max:512|v1",
        has_fast=True,
        was_misread=rebuilt_family,
    ),
    "embedder": ModelKind(
        "detoxeval.models.embedder:Embedder", "embedding|fp32|max:own|v1", has_fast=True
    ),
    "pooler": ModelKind("detoxeval.models.pooler:Pooler", "pooler output|fp32|max:512|v1"),
    "pair-classifier": ModelKind(
        "detoxeval.models.pairs:PairClassifier", "probabilities|fp32|max:512|v1"
    ),
    "entailment": ModelKind("detoxeval.models.pairs:Entailment", "probability|fp32|max:512|v1"),
    "bertscore": ModelKind("detoxeval.models.bertscore:BertScore", "f1|fp32|max:512|v1"),
    "language-model": ModelKind(
        "detoxeval.models.language_model:LanguageModel", "mean loss|fp32|max:512|v1"
    ),
    "xcomet-lite": ModelKind(
        "detoxeval.models.xcomet:XCometLite",
        "fluency|fp32|max:508,510|v1",
        has_fast=True,
        was_misread=rebuilt_family,
    ),
    "lite": ModelKind(
        "detoxeval.models.lite.model:Lite",
        "estimates|fp32|v1",
        has_fast=True,
        shipped=(heads.SHIPPED,),
    ),
    "lite2": ModelKind(
        "detoxeval.models.lite2.model:Lite2",
        "estimates and reasons|fp32|v1",
        has_fast=True,
        shipped=(heads.SHIPPED, critic.SHIPPED),
    ),
    "comet": ModelKind(
        "detoxeval.models.comet.client:Comet", "unbabel-comet|fp32|v1", weights=(WEIGHTS,)
    ),
    "judge": ModelKind(
        "detoxeval.models.judge.local:LocalJudge",
        "answer probabilities|fp32 on a CPU|v1",
        was_misread=may_think,
    ),
    "api-judge": ModelKind(
        "detoxeval.models.judge.remote:RemoteJudge",
        "parsed answer|v1",
        remote=True,
        repeatable=False,
    ),
    "generator": ModelKind(
        "detoxeval.models.generation.local:Prompted", "text|fp32 on a CPU|v1", repeatable=False
    ),
    "backtranslator": ModelKind(
        "detoxeval.models.generation.local:Backtranslator",
        "text|fp32 on a CPU|v1",
        repeatable=False,
    ),
    "api-generator": ModelKind(
        "detoxeval.models.generation.remote:RemoteGenerator",
        "text|v1",
        remote=True,
        repeatable=False,
    ),
    "command": ModelKind(
        "detoxeval.models.generation.command:Command", "text|v1", remote=True, repeatable=False
    ),
}
KINDS = Registry(MODEL_KINDS_GROUP, ModelKind, _BUILT_IN)


def load_model(
    kind: str, folders: Mapping[str, Path], device: str, fast: bool = False, **options: object
) -> Model:
    model: Model = pkgutil.resolve_name(KINDS[kind].factory)(folders, device, fast, **options)
    return model
