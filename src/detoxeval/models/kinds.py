"""The kinds of model, and the corrections to them. Only loading one imports its module and torch.

Such a model has another signature now. If it was given other tokens than it should have, its
earlier values are taken over wherever the tokens turn out the same.
"""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from detoxeval.core.registry import Registry
from detoxeval.core.signatures import file_digest
from detoxeval.core.specs import MODEL_KINDS_GROUP
from detoxeval.models.base import Model
from detoxeval.models.comet.environment import WEIGHTS
from detoxeval.models.folders import settings_in
from detoxeval.models.lite import heads
from detoxeval.models.lite2 import weights as critic

XLM_R, DEBERTA = "xlm-roberta", "deberta-v2"

KNOWN_TO_BE_CORRECTED = (
    "cardiffnlp/twitter-xlm-roberta-large-2022",
    "microsoft/mdeberta-v3-base",
    "textdetox/xlmr-large-toxicity-classifier",
    "textdetox/xlmr-large-toxicity-classifier-v2",
)
"""The official ones, so that a campaign whose values are all cached needs no file of theirs."""

_FAMILIES = {"XLMRobertaTokenizer": XLM_R, "DebertaV2Tokenizer": DEBERTA}


def rebuilt_family(folder: Path) -> str | None:
    """The family of a folder's tokenizer, if it is one that transformers 5 builds its own way."""
    if named := settings_in(folder / "tokenizer_config.json").get("tokenizer_class"):
        return _FAMILIES.get(str(named).removesuffix("Fast"))
    family = settings_in(folder / "config.json").get("model_type")
    return family if family in _FAMILIES.values() else None


def is_gemini(name: str, base_url: str) -> bool:
    """Whether a service is one whose filtered replies were once stored as if they were answers."""
    return "gemini" in name.lower() or "generativelanguage.googleapis.com" in base_url


def may_think(folder: Path) -> bool:
    """Whether a folder's chat template knows of a think block, which it may leave open."""
    path = folder / "chat_template.jinja"
    in_settings = str(settings_in(folder / "tokenizer_config.json").get("chat_template"))
    return "<think>" in in_settings or (path.is_file() and b"<think>" in path.read_bytes())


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
        "detoxeval.models.encoders.classifier:Classifier",
        "probabilities|fp32|max:512|v1",
        has_fast=True,
        was_misread=rebuilt_family,
    ),
    "embedder": ModelKind(
        "detoxeval.models.encoders.embedder:Embedder", "embedding|fp32|max:own|v1", has_fast=True
    ),
    "pooler": ModelKind("detoxeval.models.encoders.plain:Pooler", "pooler output|fp32|max:512|v1"),
    "pair-classifier": ModelKind(
        "detoxeval.models.encoders.plain:PairClassifier", "probabilities|fp32|max:512|v1"
    ),
    "entailment": ModelKind(
        "detoxeval.models.encoders.plain:Entailment", "probability|fp32|max:512|v1"
    ),
    "bertscore": ModelKind("detoxeval.models.encoders.bertscore:BertScore", "f1|fp32|max:512|v1"),
    "language-model": ModelKind(
        "detoxeval.models.encoders.language_model:LanguageModel", "mean loss|fp32|max:512|v1"
    ),
    "xcomet-lite": ModelKind(
        "detoxeval.models.encoders.xcomet:XCometLite",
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
        "detoxeval.judge.local:LocalJudge",
        "answer probabilities|fp32 on a CPU|v1",
        was_misread=may_think,
    ),
    "api-judge": ModelKind(
        "detoxeval.judge.remote:RemoteJudge",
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
