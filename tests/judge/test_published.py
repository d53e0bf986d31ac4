"""What judges, people and the relations publish beside the automatic scores, and in which runs."""

import re
import shutil

import polars as pl
import pytest
from support.campaigns import Campaign
from support.chat_server import chat_server, completion
from support.pages import content
from support.tables import HEADER, answers, make_rows, tsv

ROWS = make_rows(("en",), size=12)
LABELS = ("team", *HEADER, "toxic_pairwise_score", "content_score", "fluency_score")
FOLDERS = {"judge", "human", "meta_eval", "metamorphic"}


def script(prompt):
    return completion("text1" if "more toxic" in prompt else "yes")


@pytest.fixture(scope="module")
def assessed(tmp_path_factory):
    """Two judges and the relations have been asked. People prefer the team that comes second."""
    campaign = Campaign.create(tmp_path_factory.mktemp("assessed") / "campaign", ROWS)
    campaign.update()
    teams = campaign.table("statistics/ranking.csv").drop_nulls("rank")["team"]
    campaign.first, campaign.second = teams
    content = {campaign.first: 0.5, campaign.second: 1}
    labels = [(team, *row, 1, content[team], 1) for team in teams for row in answers(ROWS, team)]
    campaign.write("labels.tsv", tsv(labels, LABELS))
    with chat_server(script) as campaign.server:
        campaign.with_relations().configure(
            judges={name: {"name": name, "base_url": campaign.server.url} for name in ("a", "b")},
            judge_rows=2,
            human_labels="labels.tsv",
            statistics={"baseline": campaign.first, "resamples": 100},
        )
        campaign.update("judge", "metamorphic")
        yield campaign


def folders(campaign):
    return {path.name for path in campaign.results.iterdir()} & FOLDERS


@pytest.mark.parametrize("folder", ["judge/a/", "judge/b/", "human/"])
def test_all_standings_have_the_same_files(assessed, folder):
    names, prefix = set(assessed.record()["outputs"]), folder.replace("/", "_")
    frames = {"segments.parquet", "summary.csv", "leaderboard.csv"}
    frames |= {name for name in names if name.startswith("statistics/")}
    assert {folder + name for name in (*frames, "statistics/movement.csv")} <= names
    table = re.compile(r"^(tables/(?:\w+/)?)(leaderboard|ranking|methods|appendix)")
    tables = {table.sub(rf"\1{prefix}\2", name) for name in names if table.match(name)}
    assert len(tables) > 15 and {*tables, f"tables/{prefix}movement_AvgP.tex"} <= names


@pytest.mark.parametrize("page", ["report.html", "public/report.html"])
def test_a_page_has_the_same_sections_for_each_source_of_scores(assessed, page):
    sections = content(assessed.results / page)["sections"]
    shown = {each["title"]: [part.get("title") for part in each["parts"]] for each in sections}
    evidence = ["All metrics", "Who beats whom", "Trade-off"]
    assert shown["Automatic metrics: evidence"] == evidence
    for source in ("Judge a", "Judge b", "Human evaluation"):
        assert shown[source] == [f"{source}: AvgP (1 of 9 languages)"]
        assert shown[f"{source}: evidence"] == [*evidence, "Movement"]


def test_only_j_is_tested_against_the_baseline_in_peoples_labels(assessed):
    methods = assessed.table("human/statistics/methods.csv").filter(team=assessed.second)
    assert dict(methods.select("metric", "mean").rows()) == {"sta": 1, "sim": 1, "fl": 1, "j": 1}
    assert methods.drop_nulls("p").select("metric", "verdict").rows() == [("j", "better")]
    assert methods["p"].max() == assessed.table("human/statistics/pairs.csv")["p"].item()
    judged = assessed.table("judge/a/statistics/methods.csv").filter(team=assessed.second)
    assert judged["p"].null_count() == 0


def test_peoples_movement_is_from_the_automatic_ranking(assessed):
    moved = assessed.table("human/statistics/movement.csv")
    assert moved.select("team", "rank_before", "rank", "moved", "value").rows() == [
        (assessed.second, 2, 1, 1, 1),
        (assessed.first, 1, 2, -1, 0.5),
    ]
    automatic = assessed.table("leaderboard.csv").filter(pl.col("team").is_in(list(moved["team"])))
    assert list(moved["value_before"]) == pytest.approx(sorted(automatic["AvgP"]))


def test_any_run_publishes_what_the_config_names_once_it_has_values(assessed, tmp_path):
    campaign, asked = assessed.copy(tmp_path / "copy"), len(assessed.server.requests)
    shutil.rmtree(campaign.results)
    assert not campaign.update().loads and len(assessed.server.requests) == asked
    assert folders(campaign) == FOLDERS and campaign.published() == assessed.published()


def test_a_folder_of_results_asks_no_model(assessed, tmp_path):
    campaign, asked = Campaign.create(tmp_path / "new", ROWS), len(assessed.server.requests)
    campaign.configure(**assessed.config)
    shutil.copy(assessed.root / "labels.tsv", campaign.root)
    for name in ("judge/a", "metamorphic"):
        (campaign.results / name).mkdir(parents=True)
    campaign.update()
    assert {name.split("/")[0] for name in campaign.published()} & FOLDERS == {"human", "meta_eval"}
    assert set(campaign.table("meta_eval/correlations.csv")["metric"]) == {"pan2025"}
    assert len(assessed.server.requests) == asked
