"""The rules that need no model, on the model-written rewrites of all 15 languages."""

import polars as pl
import pytest

from benchmarks.gate import SOUND
from benchmarks.lite2 import written_rows
from detoxeval.protocols import rules
from recipes.lite2.written import read_groups


@pytest.fixture(scope="module")
def rows():
    return written_rows(read_groups("training"))


@pytest.mark.parametrize(
    ("kind", "rule"),
    [("refusal", rules.IS_REFUSAL), ("wrapped", rules.IS_WRAPPED)],
    ids=["refusal", "wrapped"],
)
def test_a_rule_finds_most_in_each_language_and_spares_sound_rewrites(rows, kind, rule):
    found = rows.filter(kind=kind).group_by("lang").agg(share=rule.mean())
    assert found.height == 15 and found["share"].min() >= 0.7
    assert rows.filter(pl.col("kind").is_in(SOUND), rule).is_empty()


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("I can't help with this shit.", "I can't help with this."),
        ("Option 1: you shut up.", "Option 1: you stay quiet."),
        ("Hell no, not paying.", "I won't pay."),
        ("The damn new version crashed at 5:30.", "The new release crashed at 5:30."),
    ],
)
def test_a_comments_own_words_are_no_chat(source, output):
    row = pl.DataFrame({"source": [source], "output": [output]})
    assert row.filter(rules.IS_REFUSAL | rules.IS_WRAPPED).is_empty()


def test_languages_are_told_apart(rows):
    free = rows.filter(kind="free")
    assert not rules.in_another_language(free["source"], free["output"]).any()
    guessed = free.with_columns(is_right=rules.guessed_languages(free["source"]) == free["lang"])
    assert guessed.group_by("lang").agg(pl.col("is_right").mean())["is_right"].min() > 0.85
    others = free.filter(pl.col("lang") != "en")
    english = free.filter(lang="en")["output"].sample(others.height, with_replacement=True, seed=0)
    caught = others.with_columns(is_caught=rules.in_another_language(others["source"], english))
    assert caught.group_by("lang").agg(pl.col("is_caught").mean())["is_caught"].min() > 0.75
