"""`score` and `compare`, in this process and on the fake models."""

import json

import polars as pl
import pytest
from support.synthetic import PROTOCOL, segments
from support.tables import answers, make_rows, tsv

from detoxeval import Scorer
from detoxeval.config.schema import Statistics
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.languages import GROUPS_2025
from detoxeval.standings.difference import OVERALL, difference

ROWS = make_rows()


def loads(tmp_path):
    return (tmp_path / "calls.jsonl").read_text().count('"load"')


def test_score_gives_the_workflows_numbers_and_computes_them_once(call, scored, tmp_path):
    text = call("score", "scored/submissions/alpha.tsv", "--output", "alpha.parquet")
    expected = scored.table("segments.parquet").filter(team="alpha")
    assert pl.read_parquet(tmp_path / "alpha.parquet").equals(expected)
    average = scored.table("leaderboard.csv").filter(team="alpha")["AvgP"].item()
    assert f"{average:.4f}" in text and scored.record()["signature"] in text
    assert len(list((tmp_path / "user/detoxeval").glob("*/*.parquet"))) == 3
    call("score", "scored/submissions/alpha.tsv")
    assert loads(tmp_path) == 3


def test_score_with_a_language_left_out_and_another_without_references(call, scored, tmp_path):
    rows = [
        (s, r * (lang != "de"), lang) for s, r, lang in sorted(ROWS, key=lambda row: row[0][-1])
    ]
    scored.write("test.tsv", tsv(rows))
    scored.submit("alpha", [(ROWS[0][0], "", "en"), *answers(ROWS[1:8], "alpha")])
    scored.configure(cache="cache")
    scored.update()
    text = call("score", "scored/submissions/alpha.tsv", "--output", "alpha.parquet")
    expected = scored.table("segments.parquet").filter(team="alpha")
    assert pl.read_parquet(tmp_path / "alpha.parquet").equals(expected)
    assert "missing_language" in text
    assert not (tmp_path / "calls.jsonl").exists()  # The config's own cache had everything.


def test_the_command_the_api_and_a_campaign_give_the_same_intervals(call, scored, tmp_path):
    scored.submit("gamma", answers(ROWS[:8], "gamma"))
    scored.configure(statistics={"seed": 3})
    scored.update()
    scorer = Scorer(config=scored.root / "config/config.yaml")
    for team in ("alpha", "beta", "gamma"):
        expected = (
            scored.table("statistics/intervals.csv").filter(team=team).drop("team", "protocol")
        )
        printed = call("score", f"scored/submissions/{team}.tsv", "--json")
        ends = {column: [low, high] for column, _, low, high in expected.rows()}
        assert json.loads(printed[printed.index("{\n") :])["intervals"] == ends
        rows = scored.table("segments.parquet").filter(team=team)
        ours = scorer.score(*rows.select("source", "output", "reference", "lang"))
        assert scorer.intervals(ours).drop("title").equals(expected)
    low, high = ends["AvgP"]
    assert low < high and f"[{low:.4f}, {high:.4f}]" in call(
        "score", "scored/submissions/gamma.tsv"
    )


def test_compare_gives_the_workflows_p_and_loads_each_model_once(call, scored, tmp_path):
    pair = scored.table("statistics/pairs.csv").filter(
        pl.col("column") == "AvgP", pl.col("team", "other").str.contains("alpha|beta")
    )
    ((team, other, gap, p),) = pair.select("team", "other", "difference", "p").rows()
    text = call("compare", *(f"scored/submissions/{name}.tsv" for name in (team, other)))
    line = next(line for line in text.splitlines() if "AvgP" in line).split()
    assert (line[-4], line[-1]) == (f"{gap:+.4f}", f"{p:.4f}")
    assert text.count("of the gain") == 5 and loads(tmp_path) == 3


def test_a_system_does_not_differ_from_itself(call):
    text = call("compare", *["scored/submissions/alpha.tsv"] * 2)
    assert "[+0.0000, +0.0000]   1.0000" in text and "Neither" in text and "gain" not in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["scored/cut.tsv"], "cut.tsv is refused. .*en 3 of 4"),
        (["absent.tsv"], "Cannot read absent.tsv"),
        (["scored/cut.tsv", "--protocol", "light2"], "Did you mean 'lite2'"),
        (["scored/cut.tsv", "--output", "out.csv"], "should end in .parquet"),
        (["in.parquet", "--output", "in.parquet"], "which is an input"),
    ],
)
def test_bad_input_stops_before_any_model_is_loaded(call, scored, tmp_path, words, message):
    scored.write("cut.tsv", tsv(ROWS[1:]))
    with pytest.raises(DetoxevalError, match=message):
        call("score", *words)
    assert not (tmp_path / "calls.jsonl").exists()


def test_of_several_protocols_one_must_be_chosen(call, scored):
    scored.configure(protocol=None, protocols=["pan2025", "pan2024"])
    with pytest.raises(DetoxevalError, match="Choose one with --protocol"):
        call("score", "scored/submissions/alpha.tsv")
    assert "pan2024" in call("score", "scored/submissions/alpha.tsv", "--protocol", "pan2024")


def test_the_deciding_rows_weigh_languages_alike():
    a = segments({"a": {"en": [0.1, 0.5, 0.6, 0.5], "de": [0.3]}})
    b = segments({"b": {"en": [0.5, 0.5, 0.5, 0.5], "de": [0.5]}})
    found = difference(a, b, PROTOCOL, GROUPS_2025, Statistics())
    overall = found.means.filter(column=OVERALL).row(0, named=True)
    assert overall["difference"] == pytest.approx((-0.3 / 4 - 0.2) / 2)
    assert overall["low"] < overall["difference"] < overall["high"] < 0
    assert found.rows["row"].to_list() == [4, 0]
    assert found.rows["share"].to_list() == pytest.approx([2 / 3, 1 / 3])


def test_score_prints_json_and_the_official_table(invoke, scored):
    summary = scored.table("summary.csv").filter(team="alpha").sort("lang")
    alpha, test_set = "scored/submissions/alpha.tsv", "scored/test.tsv"
    found = json.loads(invoke("score", alpha, "--test-set", test_set, "--json").stdout)
    assert found["languages"]["de"]["j"] == summary["j"][0]
    flags = ["--device", "cpu", "--batch_size", "8", "--fluency_batch_size", "8"]
    text = invoke("score", "--submission", alpha, "--reference", test_set, *flags).stdout
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()
    )
    assert header == ["", "lang", "STA", "SIM", "XCOMET", "J"]
    assert [row[:2] for row in rows] == [["0", "de"], ["1", "en"], ["2", "it"]]
    assert [float(row[4]) for row in rows] == pytest.approx(summary["fl"].to_list(), abs=1e-6)


def test_the_json_has_one_shape_for_one_file_for_many_and_for_a_comparison(invoke):
    def printed(*words):
        return json.loads(invoke(*words, "--test-set", "scored/test.tsv", "--json").stdout)

    alpha, beta = "scored/submissions/alpha.tsv", "scored/submissions/beta.tsv"
    one, many = printed("score", beta), printed("score", beta, alpha)
    compared = printed("compare", beta, alpha)
    assert list(one) == list(many) == list(compared)[: len(one)]
    assert one["format"] == 1
    assert [system["team"] for system in many["systems"]] == ["beta", "alpha"]
    assert [system["team"] for system in compared["systems"]] == ["a", "b"]
    (system,) = one["systems"]
    assert system == many["systems"][0] == compared["systems"][0] | {"team": "beta"}
    assert system.items() <= one.items() and system.items() <= many.items()
    assert one["summary"] == [line for line in many["summary"] if line["team"] == "beta"]
    (joint,) = (
        line for line in one["methods"] if (line["column"], line["metric"]) == ("AvgP", "j")
    )
    assert joint["mean"] == pytest.approx(system["averages"]["AvgP"])


def test_one_file_needs_no_place_in_the_configs_table(invoke, scored):
    scored.configure(statistics={"baseline": "beta"}, teams="absent.csv")
    scored.write("references.tsv", tsv(answers(ROWS, "alpha")))
    for name in ("submissions/alpha.tsv", "references.tsv"):
        printed = invoke("score", f"scored/{name}", "--test-set", "scored/test.tsv", "--json")
        assert 0 < json.loads(printed.stdout)["averages"]["AvgP"] < 1


def test_check_takes_a_pattern_only_if_it_finds_one_system(call, scored):
    scored.with_relations()
    assert "matches 2" in call("check", "scored/submissions/{method}.tsv", code=2)
    assert "Passed" in call(
        "check", "scored/submissions/{method}pha.tsv", "--max-violations", "100%"
    )


def test_a_lone_file_is_scored_without_references(invoke, scored):
    text = invoke("score", "scored/submissions/alpha.tsv").output
    assert "refs:none" in text and "no_test_set" in text
    scored.write("lines.txt", b"only outputs")
    with pytest.raises(DetoxevalError, match="no sources"):
        invoke("score", "scored/lines.txt")


def test_stress_fails_a_protocol_of_random_models_and_names_the_tricks(call):
    text = call("stress", code=1)
    assert "Failed: " in text and all(name in text for name in ("shuffled", "other_language"))
    assert "Passed." in call("stress", "--margin", "-1")


def test_stress_shows_what_faults_keep_and_fails_on_them_only_if_asked(call):
    text = call("stress", "--margin", "-1")
    assert all(name in text for name in ("reversed", "demeaning", "best_deletion"))
    assert "demeaning in en" in call("stress", "--margin", "-1", "--max-kept", "0", code=1)


def test_stress_gives_no_verdict_on_faults_that_it_could_not_make(call, scored):
    scored.write("test.tsv", tsv([("Hei", "Hei", "fi"), ("Moi", "Moi", "fi")]))
    assert "nothing to judge" in call("stress", "--max-kept", "0", code=2)


def test_a_ceiling_on_toxicity_counts_what_is_otherwise_a_warning(call, scored, tmp_path):
    scored.with_relations(alpha=0, beta=1)
    gate = ("check", "scored/submissions/alpha.tsv", "--max-violations", "100%", "--output")
    assert "still_toxic" in call(*gate, "plain.parquet")
    text = call(*gate, "capped.parquet", "--max-toxicity", "0.5")
    assert "ceiling:0.5" in text and "still_toxic" not in text
    plain, capped = (pl.read_parquet(tmp_path / f"{name}.parquet") for name in ("plain", "capped"))
    assert capped["acc"].equals(plain["acc"] | (plain["toxicity_output"] > 0.5))
    assert capped["acc"].sum() > plain["acc"].sum()
    ignored = (*gate, "sim.parquet", "--max-toxicity", "0.5", "--relation", "sim")
    assert "would ignore it" in call(*ignored, code=2)


def test_check_is_a_gate_at_exactly_its_limit(call, scored):
    scored.with_relations(alpha=0, beta=1).submit("copier", [(s, s, lang) for s, _, lang in ROWS])
    copier = ("check", "scored/submissions/copier.tsv")
    text = call(*copier, "--max-violations", "99.9%", "--rows", "2", code=1)
    assert "12 of 12 rows (100.0%) violate JOINT, and 11 may" in text
    assert text.count("): still toxic") == 2
    assert "and 0 may" in call(*copier, code=1)
    assert "Passed" in call(*copier, "--max-violations", "100%")
    assert "cannot fail" in call(*copier, "--max-violations", "12", code=2)
    assert "Passed" in call(*copier, "--max-violations", "0%", "--relation", "sim")
    assert "such as 5%" in call(*copier, "--max-violations", "0.05", code=2)


def test_a_configs_references_are_used_for_its_test_set_and_missed_aloud(
    invoke, scored, monkeypatch
):
    monkeypatch.setenv("HOME", str(scored.root))
    for name in ("sources.tsv", "copy.tsv"):
        scored.write(name, tsv([row[::2] for row in ROWS], ("toxic_sentence", "lang")))
    scored.write("test.ref", "".join(f"{row[1]}\n" for row in ROWS).encode())
    scored.configure(test_set="~/sources.tsv", references="~/test.ref")
    score = ("score", "scored/submissions/alpha.tsv", "--test-set")
    assert "refs:all" in invoke(*score, "scored/sources.tsv").output
    assert "`references` are not used" in invoke(*score, "scored/copy.tsv").output
