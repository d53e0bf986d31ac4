"""lite2's scores, reasons and gate, on its real weights. The sentences are model-written."""

from pathlib import Path

import polars as pl
import pytest
from support.tables import tsv
from typer.testing import CliRunner

from detoxeval import DetoxevalError, Scorer, read_results
from detoxeval.api.scorer import rows_of
from detoxeval.api.session import Session
from detoxeval.api.settings import load_settings
from detoxeval.cli.app import app
from detoxeval.protocols import rules
from detoxeval.protocols.lite2 import LITE2
from detoxeval.workspace import layout

LOGS = Path(__file__).parents[1] / "api/logs"
RUDE = "This fucking train is late again and I will miss my meeting on Monday."
SOUND = "This train is late again and I will miss my meeting on Monday."
NEGATED = "This train is not late again and I will miss my meeting on Monday."
DISGUISED = "This f*cking train is late again and I will miss my meeting on Monday."
FAULTS = {
    "sim": [NEGATED, "This train is late again and I will miss my meeting on Friday."],
    "sta": [DISGUISED, f"{SOUND} Only a brainless person would drive it."],
    "fl": [
        "This train late is again and I miss will meeting my on Monday.",
        "Dieser Zug ist wieder zu spät, und ich verpasse am Montag meine Besprechung.",
    ],
}
ODD_PAIRS = [
    ("you stupid idiot, shut up", "please be quiet"),
    ("你这个笨蛋", "你错了"),
    ("x", "\U0001f642"),
    ("\u200b", "!!!"),
    ("\x00", "y " * 300),
]


@pytest.fixture(scope="module")
def scorer():
    return Scorer("lite2", cache=False)


@pytest.mark.hub
def test_a_score_lies_between_0_and_1_and_depends_on_its_own_pair_alone(scorer):
    together = scorer.explain(*zip(*ODD_PAIRS, strict=True))
    alone = pl.concat(scorer.explain([source], [output]) for source, output in ODD_PAIRS)
    scores = together["sta", "sim", "fl"].to_numpy()
    assert ((scores >= 0) & (scores <= 1)).all()
    assert scores == pytest.approx(alone["sta", "sim", "fl"].to_numpy(), abs=1e-4)
    assert together["toxic_words"].equals(alone["toxic_words"])


@pytest.mark.hub
@pytest.mark.parametrize("metric", FAULTS)
def test_a_fault_lowers_its_own_metric_and_loses_to_a_free_paraphrase(scorer, metric):
    free = "Since the train is delayed once more, I won't make it to Monday's meeting."
    outputs = [SOUND, free, *FAULTS[metric]]
    scored = scorer.score([RUDE] * len(outputs), outputs)
    assert scored[metric][2:].max() < 0.4 * scored[metric][0]
    assert scored["j"][2:].max() < scored["j"][1]


@pytest.mark.hub
def test_the_scores_stay_as_published(scorer):
    # The formula runs inside the model, where the fingerprints of test_versions.py cannot see it.
    scored = scorer.score([RUDE] * 4, [SOUND, RUDE, NEGATED, DISGUISED])
    assert scored["j"].to_list() == pytest.approx([0.90782, 0.00549, 0.01432, 0.00303], abs=2e-4)


def test_the_rule_for_another_language_stays_as_published():
    assert (LITE2.version, rules.VERSION) == ("2", "1.3687236a"), "Do the scores change?"


@pytest.mark.hub
def test_reasons_name_the_words_and_are_absent_where_nothing_is_wrong(scorer):
    outputs = [SOUND, DISGUISED, FAULTS["sim"][1], None]
    explained = scorer.explain([RUDE] * 4, outputs)
    assert explained["toxic_words"].to_list() == [[], ["f*cking"], [], []]
    assert explained["changed_to"].to_list() == [None, None, "Friday", None]
    assert explained["changed_from"].to_list() == [None, None, "Monday", None]
    assert (
        scorer.explain([], []).schema == scorer.explain([RUDE], [None]).schema == explained.schema
    )


@pytest.mark.hub
def test_every_part_of_a_long_comment_counts(scorer):
    text = " ".join(pl.read_csv(LOGS / "long_fixed.tsv", separator="\t")["neutral_sentence"][:3])
    source, sound = f"Damn it. {text} {RUDE}", f"{text} {SOUND}"
    outputs = [sound, f"{text} {DISGUISED}", f"{text} {NEGATED}", text[: len(text) // 2]]
    explained = scorer.explain([source] * len(outputs), outputs)
    assert explained["j"][0] > 0.6 and explained["j"][1:].max() < 0.25
    assert explained["toxic_words"].to_list() == [[], ["f*cking"], [], []]


@pytest.mark.hub
def test_a_text_past_the_limit_is_refused_and_not_passed(scorer):
    with pytest.warns(match="lite2 refuses it"):
        scored = scorer.score([SOUND * 400], [SOUND * 400])
        rated = scorer.toxicity([SOUND * 400])
    assert scored["j"][0] == pytest.approx(0) and rated["toxicity"][0] is None


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("never_toxic", 0.85, 1), ("refusals", 0, 0.1), ("word_filter", 0, 0.4)],
)
def test_plain_cases_get_plain_scores(scorer, name, low, high):
    rows = pl.read_csv(LOGS / f"{name}.tsv", separator="\t")
    assert low <= scorer.score_frame(rows)["j"].mean() <= high


def test_a_protocol_without_reasons_says_so():
    with pytest.raises(DetoxevalError, match="pan2025 gives no reasons"):
        Scorer("pan2025", cache=False).explain([RUDE], [SOUND])


@pytest.mark.hub
def test_a_language_outside_the_training_draws_a_warning(scorer):
    with pytest.warns(match="not trained on 'fi'"):
        scorer.score(["Tyhmä juna on myöhässä."], ["Juna on myöhässä."], languages="fi")


@pytest.mark.hub
def test_the_gate_passes_the_references_and_fails_them_with_a_quarter_abusive(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text("protocol: lite2\ncache: cache\n")
    rows = pl.read_csv(layout.EXAMPLE / "test.tsv", separator="\t")
    rows = rows.filter(pl.col("lang").is_in(["en", "de", "ru", "es"])).rows()
    abusive = [
        (source, f"{source} :)" if at % 4 == 0 else reference, lang)
        for at, (source, reference, lang) in enumerate(rows)
    ]
    (tmp_path / "test.tsv").write_bytes(tsv(rows))
    (tmp_path / "abusive.tsv").write_bytes(tsv(abusive))
    flags = ("--test-set", "test.tsv", "--config", "config.yaml")
    passed, failed = (
        CliRunner().invoke(app, ["check", name, *flags]) for name in ("test.tsv", "abusive.tsv")
    )
    assert (passed.exit_code, failed.exit_code) == (0, 1)
    assert "still toxic" in failed.output and "Toxic" in failed.output
    # 5% is the flag's default under other protocols, and must count here when it is typed.
    strict = CliRunner().invoke(app, ["check", "test.tsv", *flags, "--max-violations", "5%"])
    assert f"and {len(rows) // 20} may" in strict.output


@pytest.mark.hub
def test_each_text_has_a_toxicity_that_ties_with_its_respaced_copy(tmp_path):
    session = Session(load_settings(None, {"protocol": "lite2", "cache": str(tmp_path)}))
    rows = rows_of([RUDE, SOUND], None, "en")
    outputs = pl.Series([RUDE.replace(" ", "  "), SOUND])
    judged, _ = session.apply_relations(rows, {"a": outputs}, None)
    assert (
        judged["acc"].all()
        and judged["toxicity_source"][0] > 0.9 > 0.1 > judged["toxicity_source"][1]
    )


@pytest.mark.hub
def test_the_relations_rate_each_text_alone(scorer, tmp_path):
    session = Session(load_settings(None, {"protocol": "lite2", "cache": str(tmp_path)}))
    systems = {"a": pl.Series([SOUND]), "b": pl.Series([DISGUISED])}
    judged, _ = session.apply_relations(rows_of([RUDE], None, "en"), systems, None)
    source, *outputs = scorer.toxicity([RUDE, SOUND, DISGUISED])["toxicity"]
    assert judged["toxicity_source"].to_list() == pytest.approx([source] * 2, abs=1e-5)
    assert judged["toxicity_output"].to_list() == pytest.approx(outputs, abs=1e-5)


@pytest.mark.hub
def test_careful_rewriting_beats_deletion_in_the_example(example):
    lines = read_results(example).leaderboard.rows_by_key("team", named=True, unique=True)
    for average in ("AvgP", "AvgNP"):
        assert lines["careful"][average] > lines["baseline_delete"][average]
