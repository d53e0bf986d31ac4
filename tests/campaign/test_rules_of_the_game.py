"""The published files, and how each kind of answer is scored."""

import polars as pl
import pytest
from support.campaigns import Campaign
from support.tables import HEADER, answers, make_rows, tsv

ROWS = make_rows()


def team(frame, name):
    return frame.filter(pl.col("team") == name)


def test_the_outputs_have_the_promised_columns(scored):
    promised = {
        "segments.parquet": "team lang row source output reference status sta sim fl j",
        "summary.csv": "team lang rows empty missing sta sim fl j",
        "leaderboard.csv": "team kind AvgP AvgNP de en it",
        "findings.csv": "team severity code lang row message",
    }
    for name, columns in promised.items():
        assert scored.table(name).columns == [*columns.split(), "protocol"]
    record = scored.record()
    assert record["protocol"] == "pan2025 (modified)"
    assert record["slugs"]["alpha"] == "alpha" and record["device"] == "cpu"
    for name in ("leaderboard_AvgP", "leaderboard_AvgNP", "appendix"):
        assert "pan2025 (modified)" in (scored.results / f"tables/{name}.tex").read_text()


def test_the_leaderboard_follows_from_the_segments(scored):
    segments, board = scored.table("segments.parquet"), scored.table("leaderboard.csv")
    assert dict(board.select("team", "kind").rows())["Human References"] == "reference"
    assert board["AvgP"].is_sorted(descending=True)
    for line in board.rows(named=True):
        own = team(segments, line["team"]).with_columns(
            product=pl.col("sta") * pl.col("sim") * pl.col("fl")
        )
        assert own["row"].to_list() == list(range(12))
        means = dict(own.group_by("lang").agg(pl.col("product").mean()).rows())
        assert line["AvgP"] == pytest.approx((means["en"] + means["de"]) / 2)
        assert line["AvgNP"] == line["it"] == pytest.approx(means["it"])


def test_empty_missing_and_left_out_score_zero(tmp_path):
    rows = make_rows(("en", "de"), size=10)
    campaign = Campaign.create(tmp_path / "campaign", rows, teams=())
    given = answers(rows[:9], "nice")
    campaign.submit("baseline_gaps", [(given[0][0], " ", "en"), *given[1:]])
    campaign.update()
    segments = team(campaign.table("segments.parquet"), "baseline_gaps")
    assert segments["status"].to_list() == ["empty", *["ok"] * 8, *["missing"] * 11]
    unanswered = segments.filter(pl.col("status") != "ok").select("sta", "sim", "fl", "j")
    assert set(unanswered.rows()) == {(0, 0, 0, 0)}
    summary = team(campaign.table("summary.csv"), "baseline_gaps")
    assert summary.select("lang", "rows", "empty", "missing").rows()[1] == ("en", 10, 1, 1)
    line = team(campaign.table("leaderboard.csv"), "baseline_gaps").row(0, named=True)
    assert (line["kind"], line["de"], line["AvgNP"]) == ("baseline", None, None)
    assert line["AvgP"] == pytest.approx(segments["j"].sum() / 20)


def test_a_refused_team_blocks_nobody_and_loses_its_earlier_scores(scored):
    scored.submit("alpha", answers(ROWS[1:], "alpha"))
    outcome = scored.update()
    assert "Refused: alpha" in outcome.text and "en 3 of 4" in outcome.text
    assert set(scored.table("leaderboard.csv")["team"]) == {"beta", "Human References"}
    assert not (scored.results / "scores/alpha").exists()
    assert team(scored.table("findings.csv"), "alpha")["severity"].to_list() == ["error"]


def test_a_campaign_with_no_submission_and_no_references(tmp_path):
    rows = [(source, "", lang) for source, _, lang in ROWS]
    campaign = Campaign.create(tmp_path / "campaign", rows, teams=())
    assert "No team was scored" in campaign.update().text
    assert campaign.table("leaderboard.csv").is_empty()


def test_an_output_equal_to_its_source_or_reference_ties_exactly(campaign):
    campaign.behave(noise=True)
    campaign.update()
    # Later, in other batches, and spelled otherwise for the same tokens.
    campaign.submit("echo", [(source, kind.upper(), lang) for source, kind, lang in ROWS])
    campaign.submit("copy", [(source, f" {source}", lang) for source, _, lang in ROWS])
    assert not campaign.update().computed("classifier")
    segments = campaign.table("segments.parquet")
    assert set(team(segments, "echo")["sta"]) == {1.0}
    assert team(segments, "copy")["sta"].min() > 0.5


def test_each_metric_takes_its_best_over_the_references(tmp_path):
    scores = []
    both = [(s, r, lang, r.replace("kind", "gentle")) for s, r, lang in ROWS]
    tables = (tsv(ROWS), tsv([(s, second, lang) for s, _, lang, second in both]))
    campaign = Campaign.create(tmp_path / "campaign", teams=["alpha"])
    for table in (*tables, tsv(both, (*HEADER, "neutral_sentence_2"))):
        campaign.write("test.tsv", table)
        campaign.update()
        scores.append(team(campaign.table("segments.parquet"), "alpha"))
    for metric in ("sta", "sim", "fl"):
        first, second, best = (frame[metric] for frame in scores)
        assert best.to_list() == list(map(max, first, second))
        assert not best.equals(first)


def test_phases_and_protocols_share_the_cache(scored):
    singular = scored.table("leaderboard.csv")
    scored.write("dev.tsv", tsv(ROWS[:4]))
    scored.write("dev/alpha.tsv", tsv(answers(ROWS[:4], "alpha")))
    phases = {
        "dev": {"test_set": "dev.tsv", "submissions": "dev"},
        "test": {"test_set": "test.tsv", "submissions": "submissions"},
    }
    scored.configure(
        protocol=None,
        test_set=None,
        submissions=None,
        protocols=["pan2025", "pan2024"],
        test_sets=phases,
    )
    assert not scored.update().calls
    assert scored.table("test/pan2025/leaderboard.csv").equals(singular)
    old = scored.table("dev/pan2024/segments.parquet")
    assert set(team(old, "Human References")["fl"]) == {1.0}
    # The singular form's results are no longer asked for, and are put aside whole.
    assert {path.name for path in scored.results.iterdir()} == {"dev", "test"}
    (retired,) = (scored.root / "retired").glob("*/leaderboard.csv")
    assert pl.read_csv(retired).equals(singular)


def test_another_tasks_languages_and_groups(tmp_path):
    campaign = Campaign.create(tmp_path / "campaign", make_rows(("pt", "ko", "sw")))
    campaign.configure(language_groups={"Seen": ["pt", "ko"]})
    assert "sw is in none of `language_groups`" in campaign.update().text
    assert campaign.table("leaderboard.csv").columns[2:6] == ["Seen", "pt", "ko", "sw"]


def test_line_files_make_a_campaign_and_a_name_that_no_file_has_is_reported(campaign, scored_once):
    for folder, column in (("sources", 0), ("references", 1)):
        for lang in ("en", "de", "it"):
            texts = (row[column] for row in ROWS if row[2] == lang)
            campaign.write(f"{folder}/test.{lang}", "\n".join(texts).encode())
    campaign.configure(test_set="sources", references="references", columns={"output": "nosuch"})
    assert "No submission has a column 'nosuch'" in campaign.update().text
    assert campaign.table("summary.csv").equals(scored_once.table("summary.csv"))
