"""A model as a protocol names it, before its files are found."""

from dataclasses import dataclass, field

MODEL_KINDS_GROUP = "detoxeval.model_kinds"
LITE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LITE_KINDS = ("lite", "lite2")
"""Each is the name of a protocol, of its one model's role, and of that model's kind."""

EXACT, ON_A_CPU, ON_A_GPU = "exact", "calibrated-int8", "float16"
"""The arithmetics. Each name is in signatures. Format 1 also has values under 'int8' and 'half'."""


JUDGE_ON_A_CPU, JUDGE_ON_A_GPU = "float32", "as saved"
"""A local judge's arithmetics."""


@dataclass(frozen=True)
class ModelSpec:
    """A model by its kind and name.

    `name`, `tokenizer`, `encoder` and `adapter` are hub names or local folders.
    """

    kind: str
    name: str
    revision: str | None = None
    tokenizer: str | None = None
    encoder: str | None = None
    adapter: str | None = None
    neutral_label: int | None = 0
    """The label of a classifier whose probability is read. None if its names are to say."""
    aspect: str | None = field(default=None, compare=False)
    """What a classifier's labels are about, 'toxicity' or 'fluency', if one of them is read."""
    is_replaced: bool = field(default=False, compare=False)
    """Whether a user chose the model or its label, so that the labels' names are looked at."""
    precision: str = EXACT
    layer: int | None = None
    """The layer of an encoder that BERTScore reads."""
