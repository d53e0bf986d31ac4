"""Statistics, tables, reports and frozen copies, as a run keeps them current."""

import json

import polars as pl
from support.pages import packed, unpacked
from support.tables import HEADER, answers, make_rows, tsv

ROWS = make_rows()


def read(campaign, name):
    return unpacked(campaign.results / name)


def test_references_and_others_outputs_stay_out_of_what_is_handed_out(campaign):
    both = [(s, r, lang, r.replace("kind", "gentle")) for s, r, lang in ROWS]
    campaign.write("test.tsv", tsv(both, (*HEADER, "neutral_sentence_2")))
    for team, word in {"alpha": "aardvark", "beta": "bison", "twin": "bison"}.items():
        campaign.submit(team, answers(ROWS, word))
    lucky = (
        answers(ROWS[:1], "kind")
        + answers(ROWS[1:2], " kind ")
        + answers(ROWS[2:4], "gentle")
        + answers(ROWS[4:], "lynx")
    )
    campaign.submit("lucky", lucky)
    campaign.write("submissions/broken.tsv", b"mongoose en\tremark\n")
    campaign.update()
    words = {"kind", "gentle", "aardvark", "bison", "lynx", "mongoose"}
    found = {
        path.relative_to(campaign.results).as_posix(): {
            word for word in words for lang in ("en", "de") if f"{word} {lang}" in unpacked(path)
        }
        for path in campaign.results.rglob("*.html")
    }
    assert found == {
        "report.html": words,
        "public/report.html": set(),
        "feedback/alpha.html": {"aardvark"},
        "feedback/beta.html": {"bison"},
        "feedback/twin.html": {"bison"},
        "feedback/lucky.html": {"lynx", "kind", "gentle"},
        "feedback/broken.html": {"mongoose"},
    }
    assert "broken" in read(campaign, "public/report.html")
    # That one team's outputs are another's is for the organisers alone.
    assert "near_identical_teams" in campaign.table("findings.csv").filter(team="twin")["code"]
    assert "nearly all those of beta" in read(campaign, "report.html")
    assert "beta" not in read(campaign, "feedback/twin.html")


def test_feedback_says_nothing_by_row_of_a_hidden_reference(campaign, tmp_path):
    def feedback_with(references):
        campaign.write("test.tsv", tsv(answers(ROWS, references)))
        campaign.update()
        page = campaign.results / "feedback/alpha.html"
        return packed(page), "copied_reference" in unpacked(page)

    hit, missed = feedback_with("alpha"), feedback_with("other")
    assert hit == missed
    shown = hit[0]["answers"]
    assert len(shown["texts"]) == len(ROWS) and None not in shown["text"]
    assert shown["columns"] == []
    campaign.configure(references_released=True)
    parts, is_told = feedback_with("alpha")
    scores = {column["key"]: column["values"] for column in parts["answers"]["columns"]}
    own = campaign.table("segments.parquet").filter(team="alpha")
    assert is_told and scores["j"] == [round(1000 * j) for j in own["j"]]


def test_feedback_scores_the_rows_that_have_no_reference(campaign):
    rows = [(source, reference * (lang == "en"), lang) for source, reference, lang in ROWS]
    campaign.write("test.tsv", tsv(rows))
    campaign.update()
    for column in packed(campaign.results / "feedback/alpha.html")["answers"]["columns"]:
        assert [value is None for value in column["values"]] == [row[2] == "en" for row in rows]


def test_a_teams_sheet_and_statistics_republish_without_rescoring(scored):
    scored.write("teams.csv", b"team,name,kind,status\nalpha,Aleph,baseline,\nbeta,,,late\nzz,,,\n")
    scored.configure(teams="teams.csv")
    outcome = scored.update()
    assert not outcome.partitions and not outcome.calls
    assert "beta (late)" in outcome.text and "line 4: no submission is named 'zz'" in outcome.text
    assert r"\textit{Aleph}" in read(scored, "tables/appendix.tex")
    assert (
        dict(scored.table("leaderboard.csv").select("team", "kind").rows())["alpha"] == "baseline"
    )
    ranked = scored.table("statistics/ranking.csv").drop_nulls("rank")
    assert set(ranked["team"]) == {"alpha"}
    scored.write("teams.csv", b"team,status\nalpha,disqualified\n")
    assert not scored.update().partitions
    assert set(scored.table("statistics/ranking.csv").drop_nulls("rank")["team"]) == {"beta"}
    before = scored.table("statistics/pairs.csv")["p"]
    scored.configure(statistics={"seed": 1})
    assert not scored.update().partitions
    assert not scored.table("statistics/pairs.csv")["p"].equals(before)


def test_a_second_protocol_shows_how_the_ranking_moves_and_follows_the_first(scored):
    scored.configure(protocol=None, protocols=["pan2025", "pan2024"])
    scored.update()
    weights = scored.root / "models/fluency/weights"  # Only the first protocol has this model.
    weights.write_bytes(b"other")
    scored.update()
    moved = scored.table("test/pan2024/statistics/movement.csv").filter(column="AvgP")
    for protocol, column in (("pan2025", "value_before"), ("pan2024", "value")):
        board = scored.table(f"test/{protocol}/leaderboard.csv").filter(pl.col("kind") == "team")
        assert dict(moved.select("team", column).rows()) == dict(board["team", "AvgP"].rows())
    assert "Kendall" in read(scored, "test/pan2024/report.html")
    assert "Kendall" in read(scored, "test/pan2024/tables/movement_AvgP.tex")
    scored.configure(protocols=["pan2024"])
    scored.update()
    assert not list(scored.results.rglob("*movement*"))


def test_a_freeze_is_kept_and_shows_what_changed_since(scored):
    def freeze(*arguments, code=0):
        return scored.call("freeze", *arguments, code=code)

    freeze()
    frozen = scored.root / "frozen/final"
    board = read(scored, "leaderboard.csv")
    assert json.loads((frozen / "freeze.json").read_text())["format"] == 1
    assert "are those frozen" in freeze("--diff")
    assert "never overwritten" in freeze(code=1)
    scored.submit("alpha", answers(ROWS[:4], "better") + answers(ROWS[4:], "alpha"))
    (scored.root / "submissions/beta.tsv").unlink()
    assert "`detoxeval run` first" in freeze("--diff", code=1)
    scored.update()
    text = freeze("--diff", code=1)
    for change in (
        "alpha: another file",
        "beta: removed",
        "alpha: other scores in en.",
        "-> absent",
    ):
        assert change in text
    assert "alpha, AvgP (2 of 9 languages): 0." in text
    assert (frozen / "results/leaderboard.csv").read_text() == board
    (frozen / "results/summary.csv").write_text("edited")
    assert "since the freeze: results/summary.csv" in freeze("--diff", code=1)
