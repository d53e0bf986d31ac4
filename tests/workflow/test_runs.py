"""What depends on Snakemake itself. tests/campaign has the rest of planning and publishing."""

import os
import shutil

import pytest
from support.campaigns import partitions
from support.chat_server import chat_server, completion
from support.tables import LANGUAGES, answers, make_rows

pytestmark = pytest.mark.workflow

ROWS = make_rows()


def test_a_first_run_loads_each_model_once_and_computes_each_input_once(campaign):
    campaign.submit("twin", answers(ROWS, "alpha"))
    outcome = campaign.run()
    assert outcome.loads == ["classifier", "embedder", "xcomet-lite"]
    assert "Warning: the following" not in outcome.text
    # Sources, references and two distinct teams. A triple needs an output, and references are one.
    for kind, inputs in (("classifier", 48), ("embedder", 48), ("xcomet-lite", 36)):
        assert len(outcome.computed(kind)) == len(set(outcome.computed(kind))) == inputs
    effort = campaign.record()["models"]["toxicity"]
    assert (effort["computed"], effort["reused"]) == (48, 0)


def test_a_rerun_does_nothing_and_still_shows_the_leaderboard(scored):
    os.utime(scored.root / "submissions/alpha.tsv")
    outcome = scored.run()
    assert "Nothing to be done" in outcome.text
    assert "AvgP" in outcome.text and "alpha" in outcome.text
    assert not outcome.rewritten and not outcome.calls


def test_a_dry_run_computes_and_writes_nothing(campaign):
    outcome = campaign.run("-n")
    assert "infer" in outcome.text and not outcome.calls
    assert not {"results", "cache", ".detoxeval"} & {path.name for path in campaign.root.iterdir()}


def test_a_change_is_noticed_without_snakemakes_records_or_the_scratch(scored):
    assert not (scored.root / ".snakemake").exists()
    shutil.rmtree(scored.root / ".detoxeval")
    os.utime(scored.submit("alpha", answers(ROWS, "changed")), (1e9, 1e9))
    assert scored.run().partitions == partitions(["alpha"], LANGUAGES)
    scored.assert_as_from_scratch()


def test_edited_and_deleted_results_are_made_again_without_a_heavy_library(scored):
    first = scored.published()
    scored.env["PYTHONPROFILEIMPORTTIME"] = "1"
    (scored.results / "report.html").unlink()
    scored.write("results/leaderboard.csv", b"team\nmine\n")
    scored.write("results/scores/beta/de/fl.parquet", b"broken")
    (scored.results / "scores/alpha/en/sta.parquet").unlink()
    outcome = scored.run()
    assert outcome.partitions == {"scores/beta/de/fl.parquet", "scores/alpha/en/sta.parquet"}
    assert scored.published() == first and not outcome.calls
    imported = {line.rpartition("|")[2].strip() for line in outcome.text.splitlines()}
    assert "polars" in imported and not {"torch", "transformers", "matplotlib", "scipy"} & imported


@pytest.mark.slow
def test_a_forced_run_remakes_everything_from_the_cache(scored):
    first = scored.published()
    outcome = scored.run("--forceall")
    assert outcome.rewritten >= set(first) and not outcome.calls
    assert scored.published() == first


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("fail_on", "injected failure"),
        pytest.param("nan_on", "did not return a number", marks=pytest.mark.slow),
    ],
)
def test_a_model_error_fails_the_run_and_caches_nothing_wrong(scored, fault, message):
    before = scored.table("leaderboard.csv")
    scored.submit("gamma", [(ROWS[0][0], "poison", "en"), *answers(ROWS[1:], "gamma")])
    scored.behave(**{fault: "poison"})
    outcome = scored.run(code=1)
    assert "Not brought up to date" in outcome.text
    assert message in outcome.text.strip().splitlines()[-1]
    assert scored.table("leaderboard.csv").equals(before)
    scored.behave_well()
    assert ("poison",) in scored.update().computed("classifier")
    scored.assert_as_from_scratch()


def test_a_config_error_stops_before_anything_runs(campaign):
    campaign.configure(submisions="elsewhere")
    assert "Did you mean 'submissions'?" in campaign.run(code=1).text
    assert not campaign.results.exists()


@pytest.mark.slow
def test_a_key_given_twice_stops_the_run(campaign):
    config = campaign.root / "config/config.yaml"
    config.write_text(config.read_text() + "protocol: lite2\n")
    assert "lines 1 and 13: 'protocol' is given twice" in campaign.run(code=1).text


@pytest.mark.latex
def test_optional_targets_are_made_once_mended_and_never_left_stale(scored):
    made = scored.run("pdf", "figures").rewritten
    assert {"pdf/ceur.pdf", "pdf/acl.pdf", "figures/heat_map.svg"} <= made
    assert {name.partition("/")[0] for name in made} == {"pdf", "figures"}
    scored.write("results/pdf/acl.pdf", b"edited")
    assert {name.partition("/")[0] for name in scored.run("pdf", "figures").rewritten} == {"pdf"}
    mine = scored.write("results/figures/mine.svg", b"mine")
    (scored.root / "submissions/beta.tsv").unlink()
    scored.update()
    assert not (scored.results / "pdf").exists() and list(mine.parent.iterdir()) == [mine]


@pytest.mark.slow
def test_snakemakes_own_report_holds_the_results(scored):
    scored.run("--report", scored.root / "snakemake.html")
    text = (scored.root / "snakemake.html").read_text()
    assert "results/public/report.html" in text and "consensus places" in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "shown"), [("--summary", "leaderboard.csv"), ("--dag", "digraph")]
)
def test_snakemake_describes_the_workflow_without_running_it(scored, flag, shown):
    assert shown in scored.run(flag).text


@pytest.mark.slow
def test_strict_fails_once_the_others_are_published(scored):
    scored.submit("alpha", answers(ROWS[1:], "alpha"))
    scored.configure(strict=True)
    assert "these were refused: alpha" in scored.run(code=1).text
    assert set(scored.table("leaderboard.csv")["team"]) == {"beta", "Human References"}


@pytest.mark.slow
def test_a_judge_is_priced_by_a_dry_run_and_asked_for_one_of_its_files(scored):
    with chat_server(
        lambda prompt: completion("none" if "more toxic" in prompt else "yes")
    ) as server:
        scored.configure(judges={"mini": {"name": "m", "base_url": server.url}}, judge_rows=3)
        assert "content (m): 27 of 27 calls pending, about" in scored.run("judge", "-n").text
        assert not server.requests
        assert "Judge mini" in scored.run("results/judge/mini/leaderboard.csv").text
    assert len(server.requests) == 54
