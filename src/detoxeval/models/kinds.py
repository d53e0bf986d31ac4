"""How a model is declared, and the table of its kinds.

To add a kind, write its class in a file of its own, and list it in `_BUILT_IN`. Only loading a
model imports that file, and with it torch.
"""

import pkgutil
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from detoxeval.core.extensions import Registry
from detoxeval.core.signatures import file_digest
from detoxeval.models.base import Model
from detoxeval.models.comet import WEIGHTS, encoder_name
from detoxeval.models.device_check import require_same_values
from detoxeval.models.folders import may_think, rebuilt_family
from detoxeval.models.lite2 import TRAINED, VALUES

LITE2_KIND = "lite2"
"""The name of a protocol, of its one model's role, and of that model's kind."""

EXACT, ON_A_CPU, ON_A_GPU = "exact", "calibrated-int8", "float16"
"""The arithmetics. Each name is in signatures. Format 1 also has values under 'int8' and 'half'."""
BFLOAT16 = "bfloat16"
"""A classifier's on a CPU. STA compares its values, which turns the error of 8 bits into jumps."""

JUDGE_ON_A_CPU, JUDGE_ON_A_GPU = "float32", "as saved"
"""A local judge's arithmetics."""

BRIEF_REQUEST: dict[str, Any] = {"temperature": 0, "max_tokens": 16}
"""What an API judge tries first by default. Earlier releases tried nothing else."""

LABEL_KEYS = ("label", "neutral_label", "multi_label")
"""The keys that say how a classifier's labels are read."""


@dataclass(frozen=True)
class ModelSpec:
    """A model as a measure declares it, before its files are found.

    `name`, `tokenizer`, `encoder` and `adapter` are hub names or local folders.
    """

    kind: str
    name: str
    revision: str | None = None
    tokenizer: str | None = None
    encoder: str | None = None
    adapter: str | None = None
    precision: str = EXACT
    layer: int | None = None
    """The layer of an encoder that BERTScore reads."""

    # A classifier's labels, each by its number or its name. A measure sees only numbers.
    neutral_label: int | str | None = 0
    """The label of a polite text, or of a fluent one. None leaves it to the labels' names."""
    label: int | str | None = None
    """The label of what is measured: the toxic one, or the fluent one."""
    multi_label: bool = False
    """Whether it rates each label alone, though its config may not say so."""
    aspect: str | None = field(default=None, compare=False)
    """What its labels are about: 'toxicity' or 'fluency'."""
    checks_labels: bool = field(default=False, compare=False)
    """Whether the labels' names are read. Trusting `neutral_label` instead needs no files."""

    config_key: str = field(default="models", compare=False)
    """Where the config changes this model, for messages."""

    def changed(self, choice: Mapping[str, Any]) -> "ModelSpec":
        """This model with a user's changes, and without what suited only the default."""
        spec = self
        is_another_kind = choice.get("kind", self.kind) != self.kind
        if is_another_kind:
            spec = ModelSpec(
                choice["kind"], self.name, aspect=self.aspect, config_key=self.config_key
            )
        if is_another_kind or choice.get("name", self.name) != self.name:
            # Another model brings its own tokenizer. `encoder` stays: XCOMET-lite's has none.
            spec = replace(spec, revision=None, tokenizer=None, adapter=None, multi_label=False)
            if spec.aspect:
                spec = replace(spec, neutral_label=None, label=None, checks_labels=True)
        if spec.aspect and any(key in choice for key in LABEL_KEYS):
            spec = replace(spec, checks_labels=True)
        return replace(spec, **choice)


@dataclass(frozen=True)
class ModelKind:
    """How models of one kind are loaded, and what besides their files decides their values."""

    factory: str
    """As 'module:name'. It is called with the model's folders, a device and whether to be fast."""
    recipe: str
    """Goes into the signature. Change it whenever the same files would give other values."""
    keys: tuple[str, ...] | None = None
    """Its keys under the config's `models`, besides `kind`, `name` and `revision`.

    None for our kinds that `models` cannot choose, such as judges.
    """
    gives: str | None = None
    """What its values are. The config may swap two kinds that give the same."""
    has_fast: bool = False
    """Whether `precision: fast` applies to it."""
    weights: tuple[str, ...] = ("*.safetensors", "*.bin")
    """The files to download. In each folder, only the first pattern that matches is taken."""
    find_encoder: Callable[[Path], str] | None = None
    """Given the weights' folder, the name of the encoder to use if the config names none."""
    remote: bool = False
    """It runs outside detoxeval, so its job needs a network and no GPU."""
    repeatable: bool = True
    """Whether the same values can be had again for free. If not, no cache may hold them."""
    shipped: tuple[Path, ...] = ()
    """The weights or other data that come with its package."""
    was_misread: Callable[[Path], object] | None = None
    """Given its tokenizer's folder, whether format 1 gave such a model the wrong tokens."""
    texts: int = 0
    """How many texts an input has. If it is given, values on a GPU are held to the CPU's."""
    first_place: int | None = None
    """From here on its values are places in a text, which jump wherever two tokens nearly tie."""

    @cached_property
    def identity(self) -> str:
        return "|".join([self.recipe, *map(file_digest, self.shipped)])


_BUILT_IN = {
    "classifier": ModelKind(
        "detoxeval.models.encoders.classifier:Classifier",
        "probabilities|fp32|max:512|v1",
        texts=1,
        keys=("tokenizer", *LABEL_KEYS),
        has_fast=True,
        was_misread=rebuilt_family,
    ),
    "embedder": ModelKind(
        "detoxeval.models.encoders.embedder:Embedder",
        "embedding|fp32|max:own|v1",
        texts=1,
        keys=(),
        gives="embedding",
        has_fast=True,
    ),
    "pooler": ModelKind(
        "detoxeval.models.encoders.plain:Pooler",
        "pooler output|fp32|max:512|v1",
        texts=1,
        keys=("tokenizer",),
        gives="embedding",
    ),
    "pair-classifier": ModelKind(
        "detoxeval.models.encoders.plain:PairClassifier",
        "probabilities|fp32|max:512|v1",
        texts=2,
        keys=("tokenizer",),
    ),
    "entailment": ModelKind(
        "detoxeval.models.encoders.plain:Entailment",
        "probability|fp32|max:512|v1",
        texts=2,
        keys=("tokenizer",),
    ),
    "bertscore": ModelKind(
        "detoxeval.models.encoders.plain:BertScore",
        "f1|fp32|max:512|v1",
        texts=2,
        keys=("tokenizer", "layer"),
    ),
    "language-model": ModelKind(
        "detoxeval.models.encoders.plain:LanguageModel",
        "mean loss|fp32|max:512|v1",
        texts=1,
        keys=("tokenizer",),
    ),
    "xcomet-lite": ModelKind(
        "detoxeval.models.encoders.xcomet:XCometLite",
        "fluency|fp32|max:508,510|v1",
        texts=3,
        keys=("encoder",),
        gives="fluency",
        has_fast=True,
        was_misread=rebuilt_family,
    ),
    LITE2_KIND: ModelKind(
        "detoxeval.models.lite2.model:Lite2",
        "logits and reasons|fp32|v2",
        texts=2,
        keys=(),
        has_fast=True,
        shipped=(TRAINED,),
        first_place=VALUES.index("toxic_0_start"),
    ),
    "comet": ModelKind(
        "detoxeval.models.comet:Comet",
        "unbabel-comet|fp32|v1",
        texts=3,
        keys=("encoder",),
        gives="fluency",
        weights=(WEIGHTS,),
        find_encoder=encoder_name,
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
        "detoxeval.models.writers:Prompted", "text|fp32 on a CPU|v1", repeatable=False
    ),
    "backtranslator": ModelKind(
        "detoxeval.models.writers:Backtranslator",
        "text|fp32 on a CPU|v1",
        repeatable=False,
    ),
    "api-generator": ModelKind(
        "detoxeval.models.chat:RemoteGenerator",
        "text|v1",
        remote=True,
        repeatable=False,
    ),
    "command": ModelKind(
        "detoxeval.models.generation:Command", "text|v1", remote=True, repeatable=False
    ),
}
KINDS = Registry("detoxeval.model_kinds", ModelKind, _BUILT_IN)


def load_model(
    kind: str, folders: Mapping[str, Path], device: str, fast: bool = False, **options: object
) -> Model:
    known = KINDS[kind]
    factory = pkgutil.resolve_name(known.factory)
    with ExitStack() as stack:
        if "torch" in sys.modules:  # Otherwise there are no settings, and no need of the import.
            from detoxeval.models.torch_settings import own_settings

            stack.enter_context(own_settings())  # Some weights are computed as they load.
        model: Model = factory(folders, device, fast, **options)
        if known.texts and model.device != "cpu":
            require_same_values(
                model,
                factory(folders, "cpu", False, **options),
                texts=known.texts,
                numbers=known.first_place,
                fast=fast,
                has_spans=known.gives == "fluency",
            )
    return model
