"""The targets `judge` and `meta_eval`, with a scripted judge."""

import json

import polars as pl
import pytest
from support.campaigns import Campaign
from support.chat_server import chat_server, completion, failure, texts_of
from support.in_process import draft
from support.tables import HEADER, answers, make_rows, tsv

ROWS = make_rows()
LABELS = ("team", *HEADER, "content_score", "toxic_pairwise_score", "fluency_score")


def script(prompt):
    """It finds 'beta' as toxic as 'rude', and will not look at 'vile'."""
    last = texts_of(prompt)[-1]
    if "vile" in last:
        return failure(400, "content_filter")
    if "more toxic" in prompt:
        return completion("none" if "beta" in last else "text1")
    return completion("yes")


@pytest.fixture
def server(scored):
    with chat_server(script) as started:
        scored.env["OPENAI_API_KEY"] = "sk-very-secret"
        scored.configure(judges={"mini": {"name": "m", "base_url": started.url}}, judge_rows=3)
        yield started


def test_a_judge_is_asked_only_by_its_target_and_never_twice(scored, server):
    scored.submit("gamma", answers(ROWS, "vile"))
    scored.update()
    assert not server.requests and not (scored.results / "judge").exists()

    text = scored.update("judge").text
    assert "content (m): 36 of 36 calls pending, about" in text and "Judge mini" in text
    assert len(server.requests) == 72
    segments = scored.table("judge/mini/segments.parquet")
    both = segments.join(scored.table("segments.parquet"), ["team", "row"])
    assert both.height == 36 and both["row"].n_unique() == 9 and both["fl"].equals(both["fl_right"])
    verdicts = {("alpha", 1, 1), ("beta", 0.5, 1), ("gamma", 0, 0), ("Human References", 1, 1)}
    assert set(segments.select("team", "sta", "sim").rows()) == verdicts
    assert "gamma" not in scored.table("judge/mini/leaderboard.csv")["team"]
    assert "gives no place to gamma: missing verdicts could decide it." in text
    mean = segments.filter(team="beta", lang="it")["fl"].mean() / 2
    assert scored.table("judge/mini/leaderboard.csv").filter(team="beta")["AvgNP"][
        0
    ] == pytest.approx(mean)
    rates = scored.table("judge/mini/refusals.csv").filter(question="toxicity")
    assert dict(rates.select("team", "rate").filter(pl.col("rate") > 0).rows()) == {"gamma": 1}
    for name in ("tables/appendix.tex", "tables/judge_mini_leaderboard_AvgP.tex", "report.html"):
        assert "Judge mini" in (scored.results / name).read_text()
    files = (path for path in scored.root.rglob("*") if path.is_file())
    assert not any(b"very-secret" in path.read_bytes() for path in files)

    (scored.root / "submissions/gamma.tsv").unlink()
    scored.update()
    assert "gamma" not in repr(scored.published()) and len(server.requests) == 72
    assert scored.table("judge/mini/leaderboard.csv").height == 3

    scored.submit("delta", answers(ROWS, "delta"))
    assert "judge/mini does not yet cover delta" in scored.update().text
    assert scored.table("judge/mini/leaderboard.csv").height == 3
    for name in ("tables/judge_mini_leaderboard_AvgP.tex", "public/report.html"):
        assert "Not yet assessed: delta." in (scored.results / name).read_text()
    assert not scored.update().rewritten and len(server.requests) == 72
    server.script = lambda _: failure(401)
    assert "it wants a key" in scored.update("judge", code=1).text
    server.script, earlier = script, len(server.requests)
    scored.update("judge")
    assert len(server.requests) - earlier == 18
    assert "delta" in scored.table("judge/mini/leaderboard.csv")["team"]
    assert not any("very-secret" in request["key"] for request in server.requests)

    scored.configure(judge_seed=1)
    scored.update()
    assert scored.table("judge/mini/leaderboard.csv").is_empty()
    assert "not_yet_assessed" in scored.table("findings.csv")["code"]


def test_labels_give_a_leaderboard_and_measure_every_metric(scored, server):
    labelled = [
        (team, *row, at % 2, 1 if team == "alpha" else 0.5, 1)
        for team in ("alpha", "beta")
        for at, row in enumerate(answers(ROWS, team))
    ]
    labelled[0] = ("alpha", ROWS[0][0], "an earlier output", *labelled[0][3:])
    scored.write("labels.tsv", tsv(labelled, LABELS))
    theirs = [(team, lang, source, -sim) for team, source, _, lang, sim, *_ in labelled]
    scored.write("theirs.tsv", tsv(theirs, ("team", "lang", "toxic_sentence", "SIM")))
    scored.configure(
        human_labels="labels.tsv", outside_scores={"theirs": "theirs.tsv"}, judge_rows="all"
    )
    scored.update("meta_eval")
    human = scored.table("human/leaderboard.csv").select("team", "AvgP").rows()
    assert human == [("alpha", 0.5), ("beta", 0.25)]
    found = scored.table("meta_eval/correlations.csv")
    assert " ".join(found.columns[:9]) == "metric dimension lang level statistic value low high n"
    headline = found.filter(lang="mean", level="segment", statistic="spearman")
    lines = {
        line[:2]: line[2:] for line in headline.select("metric", "dimension", "value", "n").rows()
    }
    assert (lines["mini", "sta"], lines["theirs", "sim"]) == ((1, 23), (-1, 24))
    assert lines["mini", "fl"][0] is None and lines["pan2025", "j"][1] == 23
    assert "stale_labels" in scored.table("findings.csv").filter(team="alpha")["code"]
    assert "Meta-evaluation" in (scored.results / "report.html").read_text()
    assert (scored.results / "meta_eval/labels.pdf").read_bytes().startswith(b"%PDF")
    assert not scored.update().rewritten
    scored.configure(human_labels=None, judges=None)
    scored.update()
    assert not {"human", "meta_eval", "judge"} & {path.name for path in scored.results.iterdir()}


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (failure(400, "invalid_request_error", "Content Exists Risk"), "without a content filter"),
        (completion("<think>Let me", "length"), "more tokens"),
    ],
)
def test_a_judge_whose_silence_could_decide_gets_no_leaderboard(scored, server, reply, advice):
    scored.configure(judge_rows="all")
    server.script = lambda prompt: script(prompt) if texts_of(prompt)[0].endswith("0") else reply
    text = scored.update("judge", code=1).text
    assert "lacks a verdict on 18 of 24 rows" in text and advice in text
    assert scored.table("judge/mini/leaderboard.csv").is_empty()
    scored.submit("gamma", answers(ROWS, "gamma"))
    scored.update()
    assert "gamma" in scored.table("leaderboard.csv")["team"]


def test_a_method_is_not_ranked_on_the_seeds_that_have_verdicts(scored, server):
    words = {"a/1": "one", "a/2": "vile", "b/1": "beta", "b/2": "beta too", "c/1": "x", "c/2": "y"}
    for run, word in words.items():
        scored.write(f"out/{run}.tsv", tsv(answers(ROWS, word)))
    scored.configure(submissions="out/{method}/{seed}.tsv", rank_runs="mean")

    def ranked():
        return set(scored.table("judge/mini/statistics/ranking.csv").drop_nulls("rank")["team"])

    scored.update("judge")
    assert ranked() == {"b", "c"}
    scored.write("out/c/3.tsv", tsv(answers(ROWS, "z")))
    assert "does not yet cover c/1, c/2, c/3" in scored.update().text and ranked() == {"b"}


def test_missing_verdicts_that_cannot_change_the_order_score_0(scored, server):
    def silent_on_half_of_beta(prompt):
        last = texts_of(prompt)[-1]
        if "more toxic" in prompt and "beta" in last and last.endswith(("0", "1")):
            return failure(400, "content_filter")
        return completion("no") if "beta" in last and "more toxic" not in prompt else script(prompt)

    scored.configure(judge_rows="all")
    server.script = silent_on_half_of_beta
    scored.update("judge")
    assert scored.table("judge/mini/leaderboard.csv").filter(team="beta")["AvgP"].item() == 0


def test_a_local_judge_has_a_signature_for_each_arithmetic(scored):
    def signature(device, **request):
        scored.configure(judges={"local": {"name": "models/toxicity"}}, device=device)
        (judged,) = (
            each
            for each in draft(scored.root, "judge", **request).plan.boards[""].assessments
            if each.key == "judge/local"
        )
        return judged.signature

    assert signature("cpu") != signature("cuda") == signature("auto", cluster_device="cuda")


@pytest.mark.parametrize(
    ("trained_on", "keys", "refused"),
    [
        ("org/Toxicity", {}, False),
        ("org/another", {}, True),
        ("org/another", {"check_base": False}, False),
    ],
)
def test_an_adapter_must_be_for_the_judges_model(scored, trained_on, keys, refused):
    settings = {"base_model_name_or_path": trained_on}
    scored.write("adapter/adapter_config.json", json.dumps(settings).encode())
    scored.write("prompt.txt", b"{text1} {text2}")
    content = {"adapter": "adapter", "template": "prompt.txt"}
    scored.configure(judges={"tuned": {"name": "models/toxicity", "content": content, **keys}})
    if refused:
        assert "was trained on org/another" in scored.update("judge", code=1).text
    else:
        assert len(draft(scored.root, "judge").plan.workloads) >= 2


def test_an_official_judge_needs_its_own_template(scored):
    scored.configure(judges={"official": {"name": "textdetox/Llama-pairwise-content-evaluator"}})
    assert "'judges.official.content.template'" in scored.update("judge", code=1).text


def test_gaps_in_the_labels_are_charged_to_no_team(tmp_path):
    rows = make_rows(("en", "de", "ru"), size=2)
    campaign = Campaign.create(tmp_path / "campaign", rows, teams=("whole", "skipped"))
    campaign.submit("english", answers(rows[:2], "english"))
    content = {"en": 0.5, "de": 0.49}
    labelled = {"whole": rows[:4], "skipped": rows[:2], "english": rows[:2]}
    labels = [
        (team, *row, content[row[2]], 1, 1)
        for team, part in labelled.items()
        for row in answers(part, team)
    ]
    campaign.write("labels.tsv", tsv([*labels, ("whole", *rows[4], "NaN", "NA", "")], LABELS))
    campaign.configure(human_labels="labels.tsv")
    campaign.update()
    board = campaign.table("human/leaderboard.csv").select("team", "AvgP").rows()
    assert board == [("whole", 0.495), ("english", 0.25), ("skipped", None)]
    found = campaign.table("findings.csv").filter(pl.col("code").str.starts_with("unlabelled"))
    assert found["team"].to_list() == [None, "skipped"]
    assert "mean over de, en" in found["message"][0] and "no labels in de" in found["message"][1]
