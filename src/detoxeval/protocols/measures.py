"""The measures that the task's protocols and the metamorphic relations are written in."""

import numpy as np
from numpy.typing import NDArray

from detoxeval.core.errors import ConfigError
from detoxeval.models.kinds import ModelSpec
from detoxeval.models.labels import not_exclusive, require_label
from detoxeval.protocols.base import Measure, Observations

Columns = dict[str, NDArray[np.float64]]


class Neutrality(Measure):
    """A measure of STA, whose jumps are known to average out, so that it may be fast."""


def neutrality(model: ModelSpec, *texts: str) -> Measure:
    """The measure `p_<text>`: the classifier's probability that the text is neutral."""
    measure = label_chance("toxicity", model, *texts)
    return Neutrality(measure.name, measure.columns, model, measure.reads)


def label_chance(role: str, model: ModelSpec, *texts: str) -> Measure:
    """The measure `p_<text>`: the probability of the label of a polite or a fluent text."""
    return Measure(role, _label_chance, model, {text: (text,) for text in texts})


def degree(aspect: str, model: ModelSpec) -> Measure:
    """The measure `<aspect>_<text>`: how toxic, or how fluent, the source and the output are."""
    return Measure(aspect, _degree, model, {"source": ("source",), "output": ("output",)})


def pair_score(model: ModelSpec) -> Measure:
    """The measure `pair_score`: the one value that a model gives the source with the output."""
    return Measure("similarity", _pair_score, model, {"pair_score": ("source", "output")})


def similarity(model: ModelSpec, *texts: str) -> Measure:
    """The measure `cos_<text>_output`: the cosine between the two texts' embeddings."""
    return Measure("similarity", _similarity, model, {text: (text,) for text in (*texts, "output")})


def fluency(model: ModelSpec) -> Measure:
    """The measure `fluency`: a COMET model's score of the output, its source and its reference."""
    return Measure("fluency", first_values, model, {"fluency": ("output", "source", "reference")})


def cosine(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float64]:
    """The cosine of each pair of rows. In this form, a vector's cosine with itself is exactly 1."""

    def dot(left: NDArray[np.float32], right: NDArray[np.float32]) -> NDArray[np.float64]:
        return np.asarray(np.einsum("ij,ij->i", left, right, dtype=np.float64))

    return dot(first, second) / np.sqrt(dot(first, first) * dot(second, second))


def first_values(observed: Observations) -> Columns:
    """For a model that gives one number, a column for each input that the measure `reads`."""
    return {name: rows[:, 0].astype(np.float64) for name, rows in observed.values.items()}


def _label_chance(observed: Observations) -> Columns:
    spec, outputs = observed.spec, observed.values["output"]
    assert spec and isinstance(spec.neutral_label, int)
    label = spec.neutral_label
    require_label(spec, label, outputs.shape[1])
    if abs(outputs.sum(1) - 1).max() > 1e-3:
        raise not_exclusive(spec)
    return {
        f"p_{text}": rows[:, label].astype(np.float64) for text, rows in observed.values.items()
    }


def _degree(observed: Observations) -> Columns:
    spec, labels = observed.spec, observed.values["output"].shape[1]
    assert spec
    label = spec.neutral_label if spec.label is None else spec.label
    assert isinstance(label, int)
    require_label(spec, label, labels)
    counted = np.arange(labels) == label
    if spec.aspect == "toxicity" and spec.label is None:
        counted = ~counted  # Any label but the polite one.
    columns = {}
    for text, stored in observed.values.items():
        chances = stored.astype(np.float64)
        # Near 1, a 32-bit chance cannot tell two texts apart, but those of its rivals can.
        total = 1 if spec.multi_label else chances.sum(1)
        columns[f"{spec.aspect}_{text}"] = chances[:, counted].sum(1) / total
    return columns


def _pair_score(observed: Observations) -> Columns:
    assert observed.spec
    if (labels := observed.values["pair_score"].shape[1]) != 1:
        raise ConfigError(
            f"'{observed.spec.name}' has {labels} labels. 'models.similarity' must give a pair of "
            "texts one score, as BLEURT does."
        )
    return first_values(observed)


def _similarity(observed: Observations) -> Columns:
    output = observed.values["output"]
    others = {text: rows for text, rows in observed.values.items() if text != "output"}
    return {f"cos_{text}_output": cosine(rows, output) for text, rows in others.items()}


def _chrf(observed: Observations) -> Columns:
    from sacrebleu.metrics.chrf import CHRF

    metric = CHRF()
    pairs = observed.lines.select("output", "reference").rows()
    scores = {pair: metric.sentence_score(pair[0], [pair[1]]).score for pair in set(pairs)}
    return {"chrf": np.array([scores[pair] for pair in pairs]) / 100}


CHRF_SCORE = Measure("chrf", _chrf)
