"""What the pages say, read from their content without a browser."""

import pytest
from support.campaigns import Campaign
from support.pages import content, packed, parts_of, summary, unpacked
from support.tables import HEADER, answers, make_rows, tsv

pytestmark = pytest.mark.xdist_group("page")


def test_the_first_screen_says_what_was_scored_who_leads_and_what_was_refused(reported):
    scored, scale, lead, _, refused, judged, rated = summary(reported.results / "report.html")
    assert "4 systems turned 60 toxic texts in 15 languages" in scored
    assert "from 0 (worst) to 1 (best)" in scale
    ranking = reported.table("statistics/ranking.csv").filter(column="AvgP").drop_nulls("rank")
    (first, high), (second, low) = ranking.select("name", "value").rows()[:2]
    assert f"{first} leads with a mean J of {high:.3f}, ahead of {second} at {low:.3f}" in lead
    assert f"The lead over {second}" in lead and lead.endswith("could be chance.")
    assert refused.startswith("1 file was refused, and not scored: turned away.")
    assert judged.startswith("Judge mini, by a language model: in AvgP, ")
    assert judged.endswith("could be chance.")
    assert rated.startswith("Human evaluation, by people: in AvgP, alpha and beta share the lead")


def test_a_clear_lead_a_tie_and_a_lone_system(tmp_path):
    rows = make_rows(("en",), 30)
    campaign = Campaign.create(tmp_path / "campaign", rows, ("alpha",))
    page = campaign.results / "report.html"
    campaign.update()
    assert "In English" in summary(page)[2] and "alpha is the only system" in summary(page)[2]
    campaign.submit(
        "mute", [*answers(rows[:1], "mute"), *((s, "", lang) for s, _, lang in rows[1:])]
    )
    campaign.update()
    assert summary(page)[2].endswith("That lead is unlikely to be chance.")
    campaign.submit("twin", answers(rows, "alpha"))
    campaign.update()
    assert "alpha and twin share the lead" in summary(page)[2]
    assert summary(page)[3] == "No submitted file was refused."


def test_every_table_and_chart_of_scores_says_whose_they_are(pooled):
    kinds = ("Automatic metrics", "Judge mini", "Human evaluation")
    for section in content(pooled.results / "report.html")["sections"]:
        source = next((kind for kind in kinds if section["title"].startswith(kind)), None)
        if source or section["id"] in ("subsets", "teams"):
            shown = (
                each for each in parts_of(section) if each["part"] in ("Grid", "Scatter", "Duels")
            )
            titles = {each["title"] for each in shown} - {
                "Findings",
                "Agreement between annotators",
            }
            assert titles and all(title.startswith(source or kinds) for title in titles), titles


def test_no_page_for_others_has_a_local_path_or_a_reference(pooled):
    pages = [pooled.results / "public/report.html", *pooled.results.glob("feedback/*.html")]
    assert len(pages) == 5
    for text in map(unpacked, pages):
        assert str(pooled.root.parent) not in text and "…/toxicity" in text
        assert "kind en remark" not in text


def test_the_public_gets_no_figure_of_a_single_row_until_the_references_are_out(reported, scored):
    def titles(campaign, name):
        return [part.get("title", "") for part in parts_of(content(campaign.results / name))]

    assert "Judge mini: AvgP" in titles(reported, "report.html")
    for name in ("public/report.html", "feedback/alpha.html"):
        shown = {title for title in titles(reported, name) if title.startswith("Judge")}
        assert shown <= {"Judge mini", "Judge mini: evidence"}  # The sections that say so.
    assert not any("Judge" in line for line in summary(reported.results / "public/report.html"))
    # No subset has one row, but the whole and the subset differ by one.
    rows = [(*row, "" if at == 0 else "news") for at, row in enumerate(make_rows())]
    scored.write("test.tsv", tsv(rows, (*HEADER, "domain")))
    for released in (False, True):
        scored.configure(subsets="domain", references_released=released)
        scored.update()
        assert ("domain: news (11 rows)" in titles(scored, "public/report.html")) == released


@pytest.mark.hub
def test_the_reasons_in_feedback_owe_nothing_to_the_references(tmp_path):
    outputs = ["you stupid idiot, the bus left", "the train is early", "please move your car"]
    sources = ["you stupid idiot, the bus has left", "the damn bus is late", "move your car, jerk"]
    feedback = []
    for at, references in enumerate((outputs, ["the bus left", "the bus is late", "move it"])):
        campaign = Campaign(tmp_path / str(at))
        for name, texts in (("test.tsv", references), ("submissions/a.tsv", outputs)):
            campaign.write(name, tsv(zip(sources, texts, ["en"] * 3, strict=True), HEADER))
        campaign.configure(protocol="lite2", test_set="test.tsv", submissions="submissions")
        campaign.update()
        feedback.append(packed(campaign.results / "feedback/a.html"))
    assert feedback[0] == feedback[1]
    assert "idiot" in feedback[0]["answers"]["reasons"][0]
