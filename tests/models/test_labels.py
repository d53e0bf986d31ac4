"""A classifier's polite or fluent label, which its names decide."""

import json

import pytest
from support import tiny_models

from detoxeval import DetoxevalError, Scorer
from detoxeval.models.labels import good_label, with_labels
from detoxeval.protocols.registry import get_protocol


def label_of(folder, names, aspect="toxicity", given=None, column=None):
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(names))}))
    if column:
        (folder / "training.json").write_text(json.dumps({"recipe": {"label_column": column}}))
    return good_label(folder, aspect, given, "m", "the.key")


@pytest.mark.parametrize(
    ("names", "keys", "expected"),
    [
        (["toxic", "neutral"], {}, 1),
        (["NON-TOXIC", "TOXIC"], {}, 0),
        (["hate", "nothate"], {}, 1),
        (["offensive", "other"], {}, 1),
        (["hate speech", "offensive", "normal"], {}, 2),
        (["acceptable", "unacceptable"], {"aspect": "fluency"}, 0),
        (["corrupted", "original"], {"aspect": "fluency"}, 1),
        (["LABEL_0", "LABEL_1"], {"given": 1}, 1),
        (["0", "1"], {"column": "is_toxic"}, 0),
        (["False", "True"], {"column": "polite"}, 1),
        (["0", "1"], {"column": "label", "aspect": "fluency"}, 1),
    ],
)
def test_the_names_say_which_it_is(tmp_path, names, keys, expected):
    assert label_of(tmp_path, names, **keys) == expected


@pytest.mark.parametrize(
    ("names", "keys", "message"),
    [
        (["LABEL_0", "LABEL_1"], {}, "Give its number as `the.key`"),
        (["NEGATIVE", "POSITIVE"], {}, "0 'NEGATIVE', 1 'POSITIVE', which does not say"),
        (["polite", "neutral", "impolite"], {}, "does not say"),
        (["0", "1"], {"column": "label"}, "does not say"),
        ([], {}, "are not named"),
        (["toxic", "neutral"], {"given": 0}, "takes label 0 of 'm' for a polite text"),
    ],
)
def test_names_that_say_nothing_or_the_opposite_are_refused(tmp_path, names, keys, message):
    with pytest.raises(DetoxevalError, match=message):
        label_of(tmp_path, names, **keys)


def test_the_order_of_the_labels_decides_which_chance_is_read(tmp_path):
    similarity = {"name": str(tiny_models.embedder(tmp_path / "similarity"))}

    def sta(*names):
        folder = tiny_models.classifier(tmp_path / names[0], id2label=dict(enumerate(names)))
        models = {"toxicity": {"name": str(folder)}, "similarity": similarity}
        return Scorer("pan2024", models=models, cache=tmp_path).score(["a"], ["b"], ["c"])["sta"][0]

    first, second = sta("neutral", "toxic"), sta("toxic", "neutral")
    assert first != pytest.approx(0.5, abs=0.01) and second == pytest.approx(1 - first)


@pytest.mark.parametrize(
    ("protocol", "role", "names", "message"),
    [
        (
            "pan2024",
            "toxicity",
            ["neutral", "toxic"],
            "a toxic text, but it is named 'neutral'",
        ),
        ("russe2022", "fluency", ["corrupted", "ok"], "a fluent text, but it is named 'corrupted'"),
    ],
)
def test_a_label_that_would_turn_the_scores_over_is_refused(
    tmp_path, protocol, role, names, message
):
    (tmp_path / "config.json").write_text(json.dumps({"id2label": dict(enumerate(names))}))

    def completed(label):
        return with_labels(tmp_path, get_protocol(protocol, {role: {"label": label}}).models[role])

    with pytest.raises(DetoxevalError, match=f"`models.{role}.label` takes label 0 .*{message}"):
        completed(0)
    assert completed(names[1]).neutral_label == (0 if role == "toxicity" else 1)
