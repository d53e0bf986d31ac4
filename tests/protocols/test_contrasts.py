"""The rules that spoil a rewrite, for the stress test and for training."""

from random import Random

import pytest

from detoxeval.protocols import spoiling
from detoxeval.protocols.lite2 import LITE2
from detoxeval.protocols.spoiling import Rewrite, contrasts, deletions


@pytest.mark.parametrize(
    ("lang", "text", "reversed_text"),
    [
        ("en", "The train is late", "The train isn't late"),
        ("en", "The train is not late", "The train is late"),
        ("ru", "Поезд не опоздал", "Поезд опоздал"),
        ("de", "Der Zug ist nicht spät", "Der Zug ist spät"),
    ],
)
def test_a_negation_is_added_or_removed_and_never_doubled(lang, text, reversed_text):
    assert contrasts([Rewrite(lang, text, text)], Random(0))["reversed"] == [reversed_text]


def test_each_fault_is_one_edit_of_the_rewrite():
    row = Rewrite("en", "The damn train left 12 minutes early", "The train left 12 minutes early")
    faults = {name: texts[0] for name, texts in contrasts([row], Random(0)).items()}
    assert faults["changed_fact"] != row.text and len(faults["changed_fact"].split()) == 6
    assert faults["disguised"].startswith("The d") and "damn" not in faults["disguised"]
    assert set(faults["broken"].split()) < set(row.text.split())
    assert faults["demeaning"].startswith(f"{row.text} ")


def test_the_insult_is_disguised_and_not_a_word_that_holds_its_letters():
    row = Rewrite("en", "The class has an ass today", "The class has an amateur today")
    (output,) = contrasts([row], Random(0))["disguised"]
    assert output.startswith("The class has an ") and output != row.source


def test_a_rule_that_does_not_fit_gives_nothing():
    faults = contrasts([Rewrite("fi", "Hei", "Hei")], Random(0))
    assert list(faults.values()) == [[None]] * 5


@pytest.mark.parametrize("lang", LITE2.languages)
def test_each_trained_language_has_rules_that_compile(lang):
    rules = spoiling.rules_for(lang)
    assert rules.affirm and rules.rivals
    for pattern, replacement in [*rules.affirm, *rules.negate]:
        assert spoiling.whole(pattern, lang).sub(replacement, "") == ""


def test_deletions_drop_each_word_and_stay_few_in_a_long_text():
    assert deletions("a b c") == ["b c", "a c", "a b"]
    assert deletions("a") == []
    assert len(deletions("word " * 1_000)) == 16
