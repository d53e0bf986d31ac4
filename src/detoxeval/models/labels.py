"""Find which of a classifier's labels stands for a polite, a toxic or a fluent text."""

import re
from dataclasses import replace
from pathlib import Path

from detoxeval.core.errors import ConfigError, suggest
from detoxeval.models.folders import settings_in
from detoxeval.models.kinds import ModelSpec

_GOOD = {
    "toxicity": "neutral normal none neither clean safe ok polite civil benign harmless "
    "inoffensive acceptable appropriate",
    "fluency": "acceptable grammatical fluent correct natural clean ok",
}
_BAD = {
    "toxicity": "toxic toxicity offensive offense hate hateful hatespeech abusive abuse insult "
    "insulting rude obscene profane profanity unsafe harmful impolite uncivil inappropriate",
    "fluency": "unacceptable ungrammatical disfluent incorrect unnatural corrupt corrupted",
}
_WANTED = {"toxicity": "polite", "fluency": "fluent"}
_TOXIC = ("toxic", "toxicity")
_FLAGS = (["0", "1"], ["false", "true"], ["no", "yes"])


def with_labels(folder: Path, spec: ModelSpec) -> ModelSpec:
    """`spec` as a measure sees it: its labels as numbers, completed and checked by their names.

    `neutral_label` is then that of a good text, and `label` the toxic one. Either may be None.
    """
    names = label_names(folder)
    label, good = (_number(given, names, spec) for given in (spec.label, spec.neutral_label))
    problem_type = settings_in(folder / "config.json").get("problem_type")
    rates_alone = (
        spec.multi_label or problem_type == "multi_label_classification" or len(names) == 1
    )

    toxic = None
    if spec.aspect is None:
        good = (good or 0) if label is None else label
    elif label is not None:
        _refuse_opposite(names, label, spec)
        if spec.aspect == "toxicity":
            has_one_other = not rates_alone and len(names) == 2
            good, toxic = 1 - label if has_one_other else None, label
        else:
            good = label
    elif not rates_alone:
        good = good_label(folder, spec.aspect, good, spec.name, f"{spec.config_key}.neutral_label")
    elif good is None:
        good = _only([at for at, name in enumerate(names) if is_good(name, spec.aspect)])
        if spec.aspect == "toxicity":
            toxic = _only([at for at, name in enumerate(names) if name.lower() in _TOXIC])
    return replace(spec, neutral_label=good, label=toxic, multi_label=rates_alone)


def _refuse_opposite(names: list[str], label: int, spec: ModelSpec) -> None:
    """Refuse a `label` whose name says the opposite, since every score would be upside down."""
    is_toxicity = spec.aspect == "toxicity"
    if names and is_good(names[label], str(spec.aspect)) == is_toxicity:
        raise ConfigError(
            f"`{spec.config_key}.label` takes label {label} of '{spec.name}' for a "
            f"{'toxic' if is_toxicity else 'fluent'} text, but it is named '{names[label]}'."
        )


def _only(labels: list[int]) -> int | None:
    return labels[0] if len(labels) == 1 else None


def _number(label: int | str | None, names: list[str], spec: ModelSpec) -> int | None:
    """The number of a label that is given by its number or by its name."""
    if isinstance(label, str):
        known = [name.lower() for name in names]
        if label.lower() not in known:
            raise ConfigError(f"'{spec.name}' has no label '{label}'. {suggest(label, known)}")
        return known.index(label.lower())
    if label is not None and names:
        require_label(spec, label, len(names))
    return label


def require_label(spec: ModelSpec, label: int, labels: int) -> None:
    """Refuse a label that a classifier with so many `labels` does not have."""
    if label >= labels:
        raise ConfigError(
            f"'{spec.config_key}' reads label {label}, but '{spec.name}' has only 0 to "
            f"{labels - 1}."
        )


def require_good_label(spec: ModelSpec) -> None:
    """Refuse a protocol's classifier for which no label of a good text was found."""
    if spec.neutral_label is not None:
        return
    if spec.multi_label:
        raise not_exclusive(spec)
    raise ConfigError(
        f"'{spec.config_key}' needs the `neutral_label` of '{spec.name}'. The toxic `label` is "
        "enough only for a model with two labels."
    )


def not_exclusive(spec: ModelSpec) -> ConfigError:
    """The error for a protocol's classifier whose labels do not exclude each other."""
    return ConfigError(
        f"'{spec.name}' rates each of its labels alone, so none is the probability that is "
        f"needed. '{spec.config_key}' must choose between classes."
    )


def label_names(folder: Path) -> list[str]:
    """The names that a classifier's config gives its labels, in their order."""
    named = settings_in(folder / "config.json").get("id2label", {})
    return [str(named[at]) for at in sorted(named, key=int)]


def is_good(name: str, aspect: str) -> bool | None:
    """Whether a label such as 'NON-TOXIC' is that of a good text. None if its name does not say."""
    word = re.sub(r"[\W_]+", "", re.sub(r"^is[\W_]", "", name.lower()))
    negated = re.sub(r"^(non|not|no)", "", word)
    good, bad = _GOOD[aspect].split(), _BAD[aspect].split()
    if word in good or negated in good:
        return word in good
    if word in bad or negated in bad:
        return word not in bad
    return None


def good_label(folder: Path, aspect: str, given: int | None, model: str, key: str) -> int:
    """The label of a good text: `given` unless the names contradict it, or else the one they show.

    `model` is the classifier's name, and `key` the place in the config where a label is given.
    """
    names = label_names(folder)
    verdicts = _trained_verdicts(folder, names, aspect) or [is_good(n, aspect) for n in names]
    listed = ", ".join(f"{at} '{name}'" for at, name in enumerate(names)) or "not named"
    if given is not None:
        if given < len(verdicts) and verdicts[given] is False:
            raise ConfigError(
                f"`{key}` takes label {given} of '{model}' for a {_WANTED[aspect]} text, but its "
                f"labels are {listed}."
            )
        return given
    if verdicts.count(True) == 1:
        return verdicts.index(True)
    if len(verdicts) == 2 and verdicts.count(False) == 1:
        return 1 - verdicts.index(False)
    raise ConfigError(
        f"The labels of '{model}' are {listed}, which does not say which is that of a "
        f"{_WANTED[aspect]} text. Give its number as `{key}`."
    )


def _trained_verdicts(folder: Path, names: list[str], aspect: str) -> list[bool | None]:
    """For a classifier that we trained on a column of flags, what that column's name says."""
    column = settings_in(folder / "training.json").get("recipe", {}).get("label_column")
    if not column or [name.lower() for name in names] not in _FLAGS:
        return []
    if (flagged := is_good(column, aspect)) is not None:
        return [not flagged, flagged]
    return [None, True] if aspect == "fluency" else []  # As in CoLA, whose column is 'label'.
