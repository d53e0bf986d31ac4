from support.campaigns import Campaign
from support.chat_server import chat_server, completion
from support.tables import HEADER, answers, make_rows, tsv

LABELS = ("team", *HEADER, "toxic_pairwise_score", "content_score", "fluency_score")


def files_of(results, folder, tables, prefix=""):
    """The files of some standings, named as those of the automatic ones are."""
    names = {path.name for path in (results / folder).glob("*.csv")}
    names |= {f"statistics/{path.name}" for path in (results / folder).glob("statistics/*")}
    for path in (results / tables).rglob(f"{prefix}*.*"):
        name = path.name.removeprefix(prefix)
        if not name.startswith(("judge", "human", "subsets")):
            names.add(f"tables/{path.with_name(name).relative_to(results / tables)}")
    return names


def test_automatic_judge_human_and_subset_standings_get_the_same_files(tmp_path):
    rows = make_rows(["en"])
    campaign = Campaign.create(tmp_path / "campaign", rows)
    campaign.write("test.tsv", tsv([(*row, "news") for row in rows], (*HEADER, "domain")))
    labels = [(team, *row, 1, 1, 1) for team in ("alpha", "beta") for row in answers(rows, team)]
    campaign.write("labels.tsv", tsv(labels, LABELS))
    campaign.env["OPENAI_API_KEY"] = "none"
    with chat_server(lambda text: completion("text1" if "more toxic" in text else "yes")) as server:
        judges = {"mini": {"name": "m", "base_url": server.url, "ask_fluency": False}}
        campaign.configure(judges=judges, human_labels="labels.tsv", subsets="domain")
        campaign.update("judge")

    results, news = campaign.results, "subsets/domain/news"
    subset = files_of(results, news, f"{news}/tables")
    assert {"leaderboard.csv", "statistics/pairs.csv", "tables/acl/ranking_AvgP.tex"} < subset
    judge = files_of(results, "judge/mini", "tables", "judge_mini_")
    assert judge == subset | {"refusals.csv"}
    human = files_of(results, "human", "tables", "human_")
    assert human == subset | {"answers.csv", "agreement.csv", "annotators.csv"}
    # Under one protocol, the automatic standings have no others to have moved from.
    unmoved = {name for name in subset if "movement" not in name}
    assert files_of(results, "", "tables") == unmoved | {"findings.csv"}
