"""A test set that changes after its release, its subsets, and a status in one phase."""

import json
import zipfile

import polars as pl
import pytest
from support.tables import HEADER, answers, make_rows, tsv

ROWS = make_rows()


def with_columns(campaign, rows=ROWS, **columns):
    """The test set with further columns, each given as the cells of some rows."""
    marked = [
        (*row, *(cells.get(at, "") for cells in columns.values())) for at, row in enumerate(rows)
    ]
    campaign.write("test.tsv", tsv(marked, (*HEADER, *columns)))


def warnings(campaign):
    return set(campaign.table("findings.csv").filter(pl.col("severity") != "note")["code"])


def test_excluded_rows_are_aligned_and_not_scored(scored):
    outputs = [output for _, output, _ in answers(ROWS, "lines")]
    scored.write("submissions/lines.txt", "\n".join(outputs).encode())
    scored.submit("newer", answers([row for at, row in enumerate(ROWS) if at not in (1, 2)], "new"))
    scored.configure(min_coverage=0.5)
    scored.update()
    scored.call("freeze")
    before = scored.table("segments.parquet")
    # A bad row may have lost its texts.
    with_columns(
        scored,
        [ROWS[0], ROWS[1], (ROWS[2][0], "", "en"), *ROWS[3:]],
        bad={1: "TRUE", 2: "1", 3: "no"},
    )
    scored.configure(exclude="bad", min_coverage=None)
    outcome = scored.update()
    assert outcome.calls == [] and {name.split("/")[2] for name in outcome.partitions} == {"en"}
    assert scored.table("segments.parquet").equals(before.filter(~pl.col("row").is_in([1, 2])))
    assert scored.table("summary.csv").filter(lang="en")["rows"].to_list() == [2] * 5
    assert warnings(scored) == set()
    for name in ("leaderboard_AvgP.tex", "ranking_AvgP.tex", "methods.tex", "appendix.tex"):
        assert "2 test rows were excluded." in (scored.results / "tables" / name).read_text()
    assert "2 test rows excluded: 1, 2." in scored.call("freeze", "--diff", code=1)
    scored.assert_as_from_scratch()
    scored.write("submissions/lines.txt", "\n".join(outputs[2:]).encode())
    assert "An excluded row needs its line too" in scored.update().text


def test_a_corrected_source_keeps_earlier_submissions_valid(scored):
    mended = [("rude and mended remark", *ROWS[0][1:]), *ROWS[1:]]
    with_columns(scored, mended, original={0: ROWS[0][0]})
    scored.configure(earlier_sources="original")
    scored.submit("newer", [(mended[0][0], "alpha en remark 0", "en"), *answers(ROWS[1:], "alpha")])
    outcome = scored.update()
    first = scored.table("segments.parquet").filter(row=0)
    assert set(first["source"]) == {mended[0][0]} and set(first["status"]) == {"ok"}
    assert first.filter(team="alpha")["j"].item() == first.filter(team="newer")["j"].item()
    assert outcome.computed("classifier") == [(mended[0][0],)]
    assert set(scored.table("findings.csv")["code"]) == {
        "corrected_sources",
        "near_identical_teams",
    }
    assert "1 source was corrected." in (scored.results / "tables/appendix.tex").read_text()


def test_one_answer_to_a_repeated_source_is_for_the_copy_that_counts(campaign):
    with_columns(campaign, [ROWS[0], *ROWS], bad={0: "yes"})
    campaign.configure(exclude="bad")
    campaign.update()
    assert set(campaign.table("segments.parquet")["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"exclude": "bda"}, "has no column 'bda', which `exclude` names"),
        ({"exclude": "note"}, "line 3: 'note' must be yes (true, 1), no (false, 0) or empty"),
        ({"exclude": "all"}, "excludes every row"),
        ({"subsets": ["neutral_sentence"]}, "holds the task's texts"),
        ({"subsets": ["serial"]}, "'serial' has 120 different values"),
    ],
)
def test_a_column_that_does_not_fit_is_named(campaign, keys, message):
    rows = make_rows(size=40)
    every = {"all": dict.fromkeys(range(120), "y"), "serial": dict(enumerate(range(120)))}
    with_columns(campaign, rows, note={1: "maybe"}, **every)
    campaign.configure(**keys)
    assert message in campaign.update(code=1).text


def test_commands_and_bundles_leave_out_the_same_rows(scored, invoke, tmp_path):
    with_columns(
        scored, [("rude, mended", *ROWS[0][1:]), *ROWS[1:]], bad={1: "x"}, was={0: ROWS[0][0]}
    )
    scored.write("references.txt", "\n".join(row[1] for row in ROWS).encode())
    scored.configure(exclude="bad", earlier_sources="was", references="references.txt")
    scored.update()
    expected = scored.table("leaderboard.csv").filter(team="beta")["AvgP"].item()
    printed = invoke(
        "score", "scored/submissions/beta.tsv", "--test-set", "scored/test.tsv", "--json"
    )
    assert json.loads(printed.stdout)["averages"]["AvgP"] == expected
    scored.call("bundle", str(tmp_path / "bundle.zip"))
    zipfile.ZipFile(tmp_path / "bundle.zip").extractall(tmp_path)
    (tmp_path / "test/reference_data").rename(tmp_path / "test/ref")
    (tmp_path / "test/res").mkdir()
    (tmp_path / "test/res/run.tsv").write_bytes(tsv(answers(ROWS, "beta")))
    invoke(
        "scoring-program",
        "test",
        "out",
        config=("--config", "test/scoring_program/config/config.yaml"),
    )
    assert json.loads((tmp_path / "out/scores.json").read_text())["AvgP"] == expected


def test_each_subset_has_the_leaderboard_of_its_rows_alone(scored, tmp_path):
    domains = {at: "Social media" if at % 4 < 2 and at < 8 else "../{news}" for at in range(11)}
    with_columns(scored, id={at: f"r{at}" for at in range(12)}, source=domains, target={0: "women"})
    scored.configure(subsets=["source", "target"])
    outcome = scored.update()
    assert outcome.calls == [] and outcome.partitions == set()
    segments = scored.table("segments.parquet")
    assert segments.columns[-5:] == ["j", "id", "subset_source", "target", "protocol"]
    assert segments.filter(row=1).select("id", "subset_source").row(0) == ("r1", "Social media")
    assert warnings(scored) == {"odd_subsets"}
    assert len(list((scored.results / "subsets/source").iterdir())) == 2

    alone = scored.copy(tmp_path / "alone")
    kept = [row for at, row in enumerate(ROWS) if domains.get(at) == "Social media"]
    alone.write("test.tsv", tsv(kept))
    alone.configure(subsets=None)
    for team in ("alpha", "beta"):
        alone.submit(team, answers(kept, team))
    alone.update()
    assert not (alone.results / "subsets").exists()
    folder = scored.results / "subsets/source/Social media"
    for name in (
        "leaderboard.csv",
        "summary.csv",
        "statistics/intervals.csv",
        "statistics/pairs.csv",
    ):
        assert (folder / name).read_bytes() == (alone.results / name).read_bytes()
    assert "4 rows whose source is Social media" in (folder / "tables/ranking_AvgP.tex").read_text()
    overview = pl.read_csv(scored.results / "tables/csv/subsets_source_AvgP.csv")
    assert overview.columns[5:-1] == ["All rows", "source Social media", "source ../{news}"]


def test_a_status_may_hold_in_one_phase(scored):
    phase = {"test_set": "test.tsv", "submissions": "submissions"}
    scored.configure(test_set=None, submissions=None, test_sets={"dev": phase, "test": phase})
    scored.write("teams.csv", b"team,name,status,phase\nbeta,The Betas,,\nbeta,,late,test\n")
    scored.configure(teams="teams.csv")
    scored.update()

    def beta(name):
        ranking = scored.table(f"{name}/pan2025/statistics/ranking.csv")
        return ranking.filter(team="beta").select("name", "unranked").row(0)

    assert [beta("dev"), beta("test")] == [("The Betas", None), ("The Betas", "late")]
    scored.write("teams.csv", b"team,status\nbeta,late\n")
    assert "beta is late, but not whether in dev or test" in scored.update(code=1).text
    scored.write("teams.csv", b"team,status,phase\nbeta,late,test\nalpha,late,tset\n")
    assert "line 3: 'phase' cannot be 'tset'. Did you mean 'test'?" in scored.update(code=1).text
    scored.write("teams.csv", b"team,name,status,phase\nbeta,B,,\nBETA,,late,test\n")
    assert "Did you mean 'beta'?" in scored.update(code=1).text


def test_a_category_named_like_references_is_none_in_a_command_either(campaign, invoke):
    rows = [(source, lang, "women") for source, _, lang in ROWS]
    campaign.write("test.tsv", tsv(rows, ("toxic_sentence", "lang", "target")))
    campaign.configure(subsets="target")
    words = ("campaign/submissions/beta.tsv", "--test-set", "campaign/test.tsv", "--json")
    printed = invoke("score", *words, config=("--config", "campaign/config/config.yaml"))
    assert json.loads(printed.stdout)["signature"].endswith("refs:none")


def test_an_excluded_row_may_lose_its_source_and_nobody_is_blamed(campaign):
    with_columns(campaign, [("", "", "en"), *ROWS[1:]], bad={0: "yes"})
    campaign.configure(exclude="bad")
    campaign.update()
    assert warnings(campaign) == set()


def test_a_late_team_of_only_one_phase_needs_no_phase(scored):
    scored.write("final/gamma.tsv", tsv(answers(make_rows(), "gamma")))
    scored.write("teams.csv", b"team,status\ngamma,late\n")
    dev, test = ({"test_set": "test.tsv", "submissions": at} for at in ("submissions", "final"))
    phases = {"dev": dev, "test": test}
    scored.configure(test_set=None, submissions=None, test_sets=phases, teams="teams.csv")
    scored.update()
    ranking = scored.table("test/pan2025/statistics/ranking.csv")
    assert set(ranking.filter(team="gamma")["unranked"]) == {"late"}
