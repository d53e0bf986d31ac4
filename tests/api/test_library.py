import numpy as np
import polars as pl
import pytest
from support.tables import answers, make_rows

import detoxeval

SOURCES, REFERENCES, LANGUAGES = map(list, zip(*make_rows(), strict=True))
ALPHA, BETA = ([row[1] for row in answers(make_rows(), team)] for team in ("alpha", "beta"))


@pytest.fixture
def scorer(invoke):
    return detoxeval.Scorer(config="scored/config/config.yaml", cache=False)


def test_lists_and_frames_get_the_workflows_numbers_from_models_loaded_once(scorer, tmp_path):
    expected = (
        detoxeval.read_results("scored").segments.filter(team="alpha").drop("team", "protocol")
    )
    assert scorer.score(SOURCES, ALPHA, REFERENCES, LANGUAGES).equals(expected)
    columns = {"source": "source", "output": "output", "reference": "reference"}
    assert scorer.score_frame(expected, **columns).equals(expected)
    assert (tmp_path / "calls.jsonl").read_text().count('"load"') == 3
    assert not list((tmp_path / "user").rglob("*.parquet"))


def test_reranking_and_comparing(scorer):
    ranked = scorer.rerank(SOURCES[0], ["", ALPHA[0], float("nan"), BETA[0]])
    assert ranked["j"].is_sorted(descending=True)
    assert ranked.select("row", "status").rows()[2:] == [(0, "empty"), (2, "missing")]
    means = scorer.compare(SOURCES, ALPHA, BETA, REFERENCES, LANGUAGES).means
    board = dict(detoxeval.read_results("scored").leaderboard.select("team", "AvgP").rows())
    assert means.filter(column="AvgP")["difference"][0] == pytest.approx(
        board["alpha"] - board["beta"]
    )
    assert scorer.score([], []).is_empty()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("one", "two"), "must be a list of texts"),
        ((["a", "b"], ["c"]), "2 sources and 1 outputs"),
        ((["a", " "], ["c", "d"]), r"sources\[1\] is empty"),
        ((["a"], {"a": "b"}), "must be a list of texts, not dict"),
        ((np.array("a"), ["b"]), "must be a list of texts, not ndarray"),
        ((["a"], ["b"], [np.array("c")]), r"references\[0\]\[0\] is ndarray"),
        ((["a"], None), "must be a list of texts"),
        ((["a"], ["\ud83d"]), "half of a character"),
        ((["a"], [7]), r"outputs\[0\] is int"),
        ((["a", "b"], ["c", "d"], ["e", None]), "One mean must not mix"),
    ],
)
def test_bad_lists_are_named(scorer, arguments, message):
    with pytest.raises(detoxeval.DetoxevalError, match=message):
        scorer.score(*arguments)


def test_a_key_changes_one_model_and_leaves_the_configs_others(scorer):
    models = {"toxicity": {"name": "models/toxicity", "neutral_label": 1}}
    other = detoxeval.Scorer(config="scored/config/config.yaml", models=models)
    before, after = (own.score(SOURCES, ALPHA) for own in (scorer, other))
    assert before["sim"].equals(after["sim"]) and not before["sta"].equals(after["sta"])


def test_results_keep_names_as_they_are_and_refuse_an_edited_file(campaign):
    for team in ("007", "-dash"):
        campaign.submit(team, make_rows())
    campaign.run()
    results = detoxeval.read_results(campaign.root)
    assert set(results.leaderboard["team"]) == set(results.segments["team"]) > {"007", "-dash"}
    campaign.write("results/summary.csv", b"team")
    with pytest.raises(detoxeval.DetoxevalError, match="changed or removed"):
        results.table("summary.csv")
    with pytest.raises(detoxeval.DetoxevalError, match="Choose one"):
        detoxeval.read_results(campaign.root, protocol="lite")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pl.LazyFrame({"toxic_sentence": ["a"]}), r"frame.collect\(\)"),
        ({"toxic_sentence": ["a"]}, "DataFrame, not dict"),
        (None, "DataFrame, not NoneType"),
        (pl.DataFrame({"toxic_sentence": ["a"]}), "has no 'neutral_sentence'"),
    ],
)
def test_what_is_no_frame_is_named(scorer, frame, message):
    with pytest.raises(detoxeval.DetoxevalError, match=message):
        scorer.score_frame(frame)


def test_references_given_as_outputs_draw_a_warning(scorer):
    with pytest.warns(UserWarning, match="outputs equal their references"):
        scorer.score(SOURCES, REFERENCES, REFERENCES)
