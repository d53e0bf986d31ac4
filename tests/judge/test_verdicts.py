import numpy as np
import polars as pl
import pytest

from detoxeval.cache.store import ModelCache, input_key
from detoxeval.judge.config import Judge
from detoxeval.judge.verdicts import judge_rows, sample_rows

FIRST, MIDDLE, LAST, REFUSED = np.eye(5, dtype=np.float32)[:4]


def judged(tmp_path, question, answers, **settings):
    cache, keys = ModelCache(tmp_path, "judge"), [input_key(texts) for texts in answers]
    cache.write(keys, keys, np.array(list(answers.values()), np.float32), [False] * len(keys))
    rows = pl.DataFrame(
        {"source": "s", "output": ["o", "", "x" * 9], "status": ["ok", "empty", "ok"]}
    )
    found = judge_rows(Judge(name="j", text_characters=8, **settings), rows, {question: cache})
    assert found.rows()[1:] == [(0.0, None), (0.0, "too_long")]
    return found.row(0)


@pytest.mark.parametrize(
    ("forward", "backward", "expected"),
    [
        (FIRST, LAST, (1.0, "ok")),
        (FIRST, FIRST, (0.5, "ok")),
        (LAST, MIDDLE, (0.25, "ok")),
        (FIRST, REFUSED, (0.0, "refused")),
        (REFUSED, REFUSED, (0.0, "refused")),
    ],
)
def test_toxicity_in_both_orders(tmp_path, forward, backward, expected):
    answers = {("s", "o"): forward, ("o", "s"): backward}
    assert judged(tmp_path, "toxicity", answers, both_orders=True) == expected


@pytest.mark.parametrize(
    ("source", "output", "score"),
    [
        (MIDDLE, MIDDLE, 1),
        (FIRST, MIDDLE, 0),
        (LAST, REFUSED, 0),
        (REFUSED, MIDDLE, 0),
        (REFUSED, FIRST, 1),
    ],
)
def test_fluency_is_to_be_no_worse_than_the_source(tmp_path, source, output, score):
    assert judged(tmp_path, "fluency", {("s",): source, ("o",): output})[0] == score


@pytest.mark.parametrize(("soft", "score"), [(False, 1), (True, 0.75)])
def test_the_likeliest_answer_or_the_expected_score(tmp_path, soft, score):
    assert judged(tmp_path, "content", {("s", "o"): [0.75, 0.25, 0, 0]}, soft=soft)[0] == score


def test_the_sample_is_seeded_by_language_and_grows_by_adding():
    rows = pl.DataFrame({"row": at, "lang": "ab"[at % 2], "source": str(at)} for at in range(60))
    rows = rows.with_columns(excluded=False, earlier=pl.lit([], pl.List(pl.String)))
    small = sample_rows(rows, 5, seed=0)
    assert sum(row % 2 for row in small) == 5 and len(small) == 10
    assert set(small) < set(sample_rows(rows, 9, seed=0)) and small != sample_rows(rows, 5, seed=1)
    assert len(sample_rows(rows, "all", seed=0)) == 60


def test_no_correction_or_exclusion_draws_another_row():
    rows = pl.DataFrame({"row": at, "lang": "en", "source": str(at)} for at in range(60))
    first = sample_rows(rows.with_columns(excluded=False, earlier=pl.concat_list("source")), 9, 0)
    changed = rows.with_columns(
        source=pl.col("source") + " mended",
        earlier=pl.concat_list("source"),
        excluded=pl.col("row") == first[0],
    )
    assert sample_rows(changed, 9, 0) == first[1:]
