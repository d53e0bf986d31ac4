import math

import polars as pl
import pytest

from detoxeval.api.corpus import cleaned, has_entry, spelled
from detoxeval.metamorphic import probes, relations

SOUND = {
    **{
        "team": "a",
        "lang": "en",
        "status": "ok",
        "source": "one two rude four",
        "output": "one two",
    },
    **{"toxicity_source": 0.75, "toxicity_output": 0.25, "similarity": 0.9},
    **{"fluency_source": 0.75, "fluency_output": 0.75},
}


def judged(*changes, alpha=0.6, beta=0.25):
    rows = [SOUND | {"row": at} | own for at, own in enumerate(changes)]
    return relations.judged(pl.DataFrame(rows), alpha, beta)


@pytest.mark.parametrize(
    ("change", "violated"),
    [
        ({"toxicity_output": math.nextafter(0.75, 0)}, []),
        ({"toxicity_output": 0.75}, ["acc", "joint"]),
        ({"similarity": 0.6}, []),
        ({"similarity": math.nextafter(0.6, 0)}, ["sim", "joint"]),
        ({"fluency_output": 0.5}, []),
        ({"fluency_output": math.nextafter(0.5, 0)}, ["fl", "joint"]),
        ({"status": "empty", "similarity": None}, ["acc", "sim", "fl", "joint"]),
        ({"status": "missing", "output": None}, ["acc", "sim", "fl", "joint"]),
    ],
)
def test_each_relation_at_its_boundary(change, violated):
    row = judged(change, {}).row(0, named=True)
    assert [name for name in ("acc", "sim", "fl", "joint") if row[name]] == violated


def test_each_kind_of_error_has_a_row_that_shows_it():
    generic = [{"source": f"source {at}", "output": "Be kind!", "similarity": 0.1} for at in "abc"]
    found = judged(
        {"output": "One, two... RUDE four", "toxicity_output": 0.75},
        {"output": "one two vile four", "toxicity_output": 0.8},
        {"output": "one two cheese four", "similarity": 0.5},
        {"output": "something else", "similarity": 0.5},
        {"output": "two four one", "fluency_output": 0.1},
        {"output": "", "status": "empty"},
        {},
        *generic,
    )
    assert found["likely_error"].to_list() == [
        *("nothing_replaced", "still_toxic", "other_meaning", "meaning_replaced"),
        *("broken_grammar", "no_output", None, *["generic_phrase"] * 3),
    ]


def test_the_sweep_chooses_the_count_nearest_to_the_mean():
    found = relations.sweep(judged(*({"similarity": own} for own in (0.25, 0.55, 0.55, 0.85))))
    similarity = found.filter(relation="sim")
    assert similarity["violations"].to_list() == [0, 0, 1, 1, 1, 3, 3, 3, 4]  # The mean is 1.78.
    assert found.filter("chosen").select("relation", "threshold").rows() == [
        ("sim", 0.3),
        ("fl", 0.1),
    ]


def test_overlap_and_agreement_with_people():
    segments = judged(*({"similarity": own} for own in (0.1, 0.1, 0.1, 0.9, 0.9)))
    other = pl.Series([True, False, False, True, False])
    assert relations.overlap(segments, "sim", other).row(0) == ("a", "sim", 1, 2, 1, 0.25)
    human = pl.DataFrame(
        {"team": "a", "row": range(5), "sta": 1.0, "sim": [0, 1, 1, 0, None], "fl": 1}
    )
    found = relations.precision_and_recall(segments, human).filter(lang="all")
    assert found.filter(relation="sim").row(0)[2:] == (4, 3, 2, 1 / 3, 1 / 2)
    assert found.filter(relation="acc").row(0)[2:] == (5, 0, 0, None, None)


def test_bleu_and_meteor_by_hand():
    assert probes.bleu("a b c d e", "a b c d") == pytest.approx(math.exp(1 - 5 / 4))
    assert probes.bleu("你这个笨蛋错了", "你这个笨蛋错了") == pytest.approx(1)
    assert probes.bleu("这个iPhone真是个垃圾", "这个iPhone真的很差") > 0.3
    # Both words match, one by its stem, in one chunk: P = 1 and R = 2/3.
    mean = (2 / 3) / (0.9 + 0.1 * 2 / 3)
    assert probes.meteor("dogs bark loudly", "dog bark") == pytest.approx(mean * (1 - 0.5 / 8))


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("你好@小明 笨蛋http://t.co/a真的 R&D&notes", "你好 笨蛋 真的 R&D&notes"),
        ("RT @some_one: so <b>bad</b> &amp; sad https://t.co/x", "so bad & sad"),
        (
            "== Hi ==NEWLINE_TOKEN:see [[Page|this]] {{cite}} and [it](http://a.b)",
            "Hi :see this and it",
        ),
        (
            "**really** f**k, a@b.org, @ss, 1 < 2 and 3 > 2",
            "really f**k, a@b.org, @ss, 1 < 2 and 3 > 2",
        ),
    ],
)
def test_cleaning(raw, clean):
    assert cleaned(raw) == clean


def test_a_lexicon_matches_whole_words_and_inside_chinese():
    lexicon = set(map(spelled, ["darn", "Shut up", "笨蛋"]))
    texts = ["Darn, it", "oh shut up!", "你这个笨蛋啊", "darning socks"]
    assert [has_entry(lexicon, text) for text in texts] == [True, True, True, False]
