"""lite2's scores, reasons and gate, on its real weights. The sentences are model-written."""

import numpy as np
import polars as pl
import pytest
from support.tables import tsv
from typer.testing import CliRunner

from detoxeval import DetoxevalError, Scorer, read_results
from detoxeval.cli.app import app
from detoxeval.models.lite.heads import load_heads
from detoxeval.models.lite2 import reasons
from detoxeval.models.lite2.scars import has_scar
from detoxeval.models.lite2.weights import SHIPPED
from detoxeval.workspace import layout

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
    ("\x00", "y " * 3_000),
]


@pytest.fixture(scope="module")
def scorer():
    return Scorer("lite2", cache=False)


@pytest.mark.hub
@pytest.mark.filterwarnings("ignore:A text reached")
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
    assert scored[metric][2:].max() < 0.65 * scored[metric][0]
    assert scored["j"][2:].max() < scored["j"][1]


@pytest.mark.hub
def test_the_scores_stay_as_published(scorer):
    # The formula runs inside the model, where the fingerprints of test_versions.py cannot see it.
    scored = scorer.score([RUDE] * 4, [SOUND, RUDE, NEGATED, DISGUISED])
    assert scored["j"].to_list() == pytest.approx([0.98025, 0.58468, 0.08749, 0.09067], abs=2e-4)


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
def test_a_faithful_rewrite_of_a_text_past_the_limit_keeps_its_meaning(scorer):
    days = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
    text = " ".join(
        f"On {day} the train left {number} minutes late, and we waited on platform {number + 2} "
        "in the rain."
        for number, day in enumerate(days * 2, 3)
    )
    with pytest.warns(match="A text reached"):
        explained = scorer.explain([f"Damn it, you stupid idiots, {text}"], [text])
    assert explained["sim"][0] > 0.8 and explained["changed_to"][0] is None


def test_a_protocol_without_reasons_says_so():
    with pytest.raises(DetoxevalError, match="lite gives no reasons"):
        Scorer("lite", cache=False).explain([RUDE], [SOUND])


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
def test_the_gate_says_if_it_read_only_part_of_an_output_and_counts_a_respaced_copy(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text("protocol: lite2\ncache: cache\n")
    mild = "Your plan will never work."
    rows = [(RUDE, SOUND * 20, "en"), (mild, mild.replace(" ", "  "), "en")]
    (tmp_path / "run.tsv").write_bytes(tsv(rows))
    flags = ("--test-set", "run.tsv", "--config", "config.yaml", "--output", "rows.parquet")
    assert (
        "too long"
        in CliRunner().invoke(app, ["check", "run.tsv", *flags, "--relation", "joint"]).output
    )
    assert pl.read_parquet("rows.parquet")["acc"][1]


@pytest.mark.hub
def test_careful_rewriting_beats_deletion_in_the_example(example):
    leaders = read_results(example).leaderboard["team"].head(3).to_list()
    assert leaders == ["Human References", "careful", "baseline_delete"]


def test_the_weights_are_small_and_hold_only_numbers():
    assert SHIPPED.stat().st_size <= 20e6
    assert all(np.isfinite(array).all() for array in load_heads(SHIPPED).values())


def test_a_reason_covers_whole_words_and_never_a_marker():
    text = "what an id*ot, truly"
    places = np.array([[0, 0], [0, 4], [4, 7], [7, 10], [10, 11], [11, 13], [13, 14], [14, 20]])
    logits = np.array([9, -5, -5, -5, 3, -5, -5, -5], np.float32)
    assert reasons.toxic_spans(text, places, logits) == [8, 13, 0, 0, 0, 0]
    assert reasons.changed_span(text, places, logits, np.array([2.0])) == (8, 13)
    assert reasons.changed_span(text, places, logits, np.array([9.0])) == (0, 0)


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("You are late, idiot.", "You are late, .", True),
        ("Idiot, you are late.", ", you are late.", True),
        ("Idiot, you are late.", "you are late.", True),
        ("你迟到了，笨蛋。", "你迟到了，。", True),
        ("Idiot, you are late.", "You are late.", False),
        ("Stop. Idiot, it is late.", "Stop. , it is late.", True),
        ("It is damn late in America.", "In the U.S., it is late.", False),
        ("Damn iPhone is broken.", "iPhone is broken.", False),
        ("idiot, you are late", "you are late", False),
        ("You idiot are late.", "you are late.", False),
        ("well , , you are late , idiot", "well , , you are late ,", False),
    ],
)
def test_a_scar_is_a_mark_that_the_source_lacks(source, output, expected):
    assert has_scar(source, output) == expected
