"""A figure says what it covers, and a team has none where it did not enter."""

import json
import re

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support.synthetic import AUTOMATIC, JUDGE, standings
from support.tables import HEADER, answers, make_rows, tsv

from detoxeval import Scorer
from detoxeval.standings.analysis import movements

ROWS = make_rows()
LABELS = ("team", *HEADER, "toxic_pairwise_score", "content_score", "fluency_score")


def plain_averages(text):
    """The places where an average is named with nothing on its languages, but for keys."""
    text = re.sub(r'"key": ?"\w+"', "", text)
    return re.findall(r".{0,40}(?<!_)AvgN?P(?! \(\d of \d).{0,20}", text)


def test_no_page_or_table_calls_a_mean_of_some_languages_by_the_plain_name(campaign):
    campaign.write("test.tsv", tsv([(*row, "web") for row in ROWS], (*HEADER, "domain")))
    labelled = [("alpha", *row, 1, 1, 1) for row in answers(ROWS[:4], "alpha")]
    campaign.write("labels.tsv", tsv(labelled, LABELS))
    campaign.configure(human_labels="labels.tsv", subsets=["domain"], metrics=["chrf"])
    shown = {"terminal": campaign.update("figures").text}
    for path in campaign.results.rglob("*"):
        if path.suffix in (".tex", ".md", ".txt", ".html", ".svg"):
            shown[path.relative_to(campaign.results).as_posix()] = path.read_text()
    assert {name: found for name, text in shown.items() if (found := plain_averages(text))} == {}
    assert "AvgP (2 of 9)" in shown["terminal"]
    assert "AvgP (2 of 9 languages)" in shown["figures/trade_off_AvgP.svg"]
    assert "AvgP (1 of 9 languages)" in shown["tables/human_leaderboard_AvgP.tex"]
    assert "| Team | IT | Cluster |" in shown["tables/markdown/leaderboard_AvgNP.md"]
    assert "AvgP" in campaign.table("tables/csv/leaderboard_AvgP.csv").columns


def test_a_whole_group_keeps_its_plain_name(campaign):
    campaign.configure(language_groups={"Both": ["en", "de"], "Rest": ["it"]})
    campaign.update()
    assert (
        "| Team | Both | EN | DE |"
        in (campaign.results / "tables/markdown/leaderboard_Both.md").read_text()
    )


def test_the_commands_and_the_library_say_so_too(invoke, scored):
    scored.write("english.tsv", tsv(ROWS[:4]))
    a, b = (str(scored.write(f"{w}.tsv", tsv(answers(ROWS[:4], w)))) for w in ("mild", "nice"))
    for command in (("score", a), ("compare", a, b)):
        shown = invoke(*command, "--test-set", "scored/english.tsv").stdout
        assert "AvgP (1 of 9 languages)" in shown and not plain_averages(shown)
    found = json.loads(invoke("score", a, "--test-set", "scored/english.tsv", "--json").stdout)
    assert list(found["averages"]) == ["AvgP"]
    scorer = Scorer(config=scored.root / "config/config.yaml")
    intervals = scorer.intervals(scorer.score(["rude one"], ["kind one"], languages="en"))
    assert intervals.select("column", "title").rows() == [
        ("AvgP", "AvgP (1 of 9 languages)"),
        ("en", "en"),
    ]


def test_movement_is_over_the_entrants_alone():
    def eleven_teams(italian):
        scores = {f"t{at}": {"en": np.full(8, at / 20), "it": None} for at in range(11)}
        for at, j in enumerate(italian):
            scores[f"t{at}"]["it"] = np.full(8, j)
        return scores

    first, second = [0.5, 0.4, 0.3, 0.3, 0.1], [0.2, 0.3, 0.4, 0.4, 0.35]
    before, after = standings(eleven_teams(first)), standings(eleven_teams(second), source=JUDGE)
    english, italian = movements(AUTOMATIC, before.leaderboard, before.roster, after).values()
    assert (english.lines.height, italian.lines.height) == (11, 5)
    assert italian.tau == pytest.approx(stats.kendalltau(first, second).statistic)
    assert italian.tau == pytest.approx(-0.556, abs=5e-4)


def test_a_team_is_not_ranked_or_tested_where_it_did_not_enter(scored):
    scored.submit("english", answers(ROWS[:4], "english"))
    labelled = [(team, *row, 1, 1, 1) for team in ("alpha", "beta") for row in answers(ROWS, team)]
    labelled += [("english", *row, 1, 1, 1) for row in answers(ROWS[:4], "english")]
    scored.write("labels.tsv", tsv(labelled, LABELS))
    scored.configure(human_labels="labels.tsv", statistics={"baseline": "english"})
    shown = scored.update().text
    line = scored.table("leaderboard.csv").filter(team="english").row(0, named=True)
    assert (line["AvgP"], line["AvgNP"]) == (line["en"] / 2, 0)  # The official rule.
    assert re.search(r"\n +english +- *(new)? *\n", shown)
    for folder in ("", "human/"):
        ranking = scored.table(f"{folder}statistics/ranking.csv").filter(team="english")
        places = ranking.select("rank", "rank_to", "cluster", "consensus", "value")
        assert None not in places.row(0) and places.row(1) == (None,) * 5
        pairs = scored.table(f"{folder}statistics/pairs.csv").filter(column="AvgNP")
        assert pairs.height and "english" not in {*pairs["team"], *pairs["other"]}
    methods = scored.table("statistics/methods.csv").filter(column="AvgNP")
    assert methods["p"].count() == methods.filter(team="english")["mean"].count() == 0


def test_the_references_have_a_dash_where_there_are_none(campaign):
    campaign.write("test.tsv", tsv([(s, r if lang == "en" else "", lang) for s, r, lang in ROWS]))
    campaign.with_relations().update("metamorphic")
    references = pl.col("team") == "Human References"
    line = campaign.table("leaderboard.csv").filter(references).row(0, named=True)
    assert line["en"] > 0 and {line[name] for name in ("AvgP", "AvgNP", "de", "it")} == {None}
    assert campaign.table("statistics/methods.csv").filter(references)["mean"].count() == 0
    counts = campaign.table("metamorphic/violations.csv").filter(references)
    assert counts.filter(pl.col("lang") != "en").select("rows", "joint").rows() == [(0, None)] * 2
    table = (campaign.results / "tables/markdown/metamorphic.md").read_text()
    assert "in 12 rows" in table and "Human References covers only 4 rows" in table


def test_no_metric_is_correlated_on_a_language_that_a_team_left_out(scored):
    scored.submit("english", answers(ROWS[:4], "english"))
    labelled = [(team, *row, 1, 1, 1) for team in ("alpha", "beta") for row in answers(ROWS, team)]
    labelled += [("english", source, "", lang, 0, 0, 0) for source, _, lang in ROWS[8:]]
    scored.write("labels.tsv", tsv(labelled, LABELS))
    scored.configure(human_labels="labels.tsv", statistics={"resamples": 100})
    scored.update("meta_eval")
    systems = scored.table("meta_eval/correlations.csv").filter(lang="it", level="system")
    assert set(systems["n"]) == {2}
