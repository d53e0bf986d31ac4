"""Which label of a classifier stands for a polite text, or for a fluent one, by its names."""

import re
from pathlib import Path

from detoxeval.core.errors import ConfigError
from detoxeval.models.folders import settings_in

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
_FLAGS = (["0", "1"], ["false", "true"], ["no", "yes"])


def label_names(folder: Path) -> list[str]:
    """The names that a classifier's config gives its labels, in their order."""
    named = settings_in(folder / "config.json").get("id2label", {})
    return [str(named[at]) for at in sorted(named, key=int)]


def is_good(name: str, aspect: str) -> bool | None:
    """Whether a label such as 'NON-TOXIC' is that of a good text. None if its name does not say."""
    word = re.sub(r"[\W_]+", "", re.sub(r"^is[\W_]", "", name.lower()))
    negated = re.sub(r"^(non|not|no)", "", word)
    for verdict, words in ((True, _GOOD[aspect].split()), (False, _BAD[aspect].split())):
        if word in words or negated in words:
            return verdict == (word in words)
    return None


def good_label(folder: Path, aspect: str, given: int | None, model: str, key: str) -> int:
    """The label of a good text: the one that the names show, which a `given` one must not deny.

    `model` is the classifier's name, and `key` the place in the config where a label is given.
    """
    names = label_names(folder)
    verdicts = _trained_verdicts(folder, names, aspect) or [is_good(n, aspect) for n in names]
    listed = ", ".join(f"{at} '{name}'" for at, name in enumerate(names)) or "not named"
    if given is not None:
        if verdicts[given : given + 1] == [False]:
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
