"""A run deletes or replaces only what a record says that it wrote."""

import json
import shutil
import subprocess
from random import Random

import pytest
from support.campaigns import Campaign
from support.chat_server import chat_server, completion
from support.tables import answers, make_rows, tsv
from typer.testing import CliRunner

from detoxeval import DetoxevalError
from detoxeval.campaign.training import TrainingPlan
from detoxeval.cli.app import app
from detoxeval.workspace.folder import Workspace, read_campaign

ROWS = make_rows()
MINE = b"my own\n"
HEX = "0123456789abcdef" * 2
BESIDE_OURS = [
    *("work/runs/x", "work/logs/x", "work/snapshots/x", "work/plan.json", "work/training/x"),
    *("results/feedback/index.html", "results/baselines/baseline_mine.tsv"),
    *("results/figures/trade_off_mine.png", "results/figures/heat_map.png"),
    *("results/human/summary.csv", "results/meta_eval/correlations.csv"),
    *("results/judge/mine/summary.csv", "results/metamorphic/violations.csv"),
    *("results/scores/x/en/bleurt.parquet", "results/scores/alpha/en/bleurt.parquet"),
    *("results/pdf/acl.pdf", "results/tables/mine.tex", f"results/tables/.{HEX}.tmp"),
    *(f"cache/{HEX}/{HEX}.parquet", f"cache/{HEX}/model.json", "cache/digests.json"),
    *(f"kept/{HEX}/notes.damaged", "retired/x", "frozen/notes", "annotation/notes", "trained/x/y"),
]


def files_of(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def retired(campaign):
    folder = campaign.root / "retired"
    return {
        "/".join(path.relative_to(folder).parts[1:]): data
        for path, data in files_of(folder).items()
        if path.parent != folder
    }


def link_to_elsewhere(campaign, name):
    """Move a folder out of the campaign, and leave a link to it."""
    (folder := campaign.root / name).mkdir(parents=True, exist_ok=True)
    if not folder.is_symlink():
        folder.symlink_to(shutil.move(folder, campaign.root.parent / name.replace("/", "_")))


def attempt(*words):
    """Whether a command ran. Any other end must be a refusal."""
    result = CliRunner().invoke(app, list(map(str, words)))
    assert isinstance(result.exception, DetoxevalError | SystemExit | None), result.exception
    return result.exit_code == 0


@pytest.mark.parametrize("seed", [0, *(pytest.param(at, marks=pytest.mark.slow) for at in (1, 2))])
def test_no_command_touches_a_users_files(scored, fake_models, seed):
    chance, root = Random(seed), scored.root
    for name in chance.sample(
        ["work", "results", "results/feedback", "results/scores", "cache"], 3
    ):
        link_to_elsewhere(scored, name)
    ours = [path for name in ("results", "cache") for path in sorted(files_of(root / name))]
    lookalikes = [path.with_stem(path.stem + "_old") for path in chance.sample(ours, 12)]
    planted = {scored.write(name, MINE): MINE for name in BESIDE_OURS}
    planted |= {path: chance.choice(ours).read_bytes() for path in lookalikes}
    planted[root / "results/scores/copy/en/sta.parquet"] = (
        scored.results / "scores/beta/en/sta.parquet"
    ).read_bytes()
    for name in ("rows.parquet", "x.zip", "x.tsv", "out/scores.txt", "out/evaluation.prototext"):
        planted[root / name] = MINE
    for path, data in planted.items():
        scored.write(path, data)
    scored.write("given/ref/test.tsv", tsv(ROWS))
    scored.write("given/res/run.tsv", tsv(answers(ROWS, "alpha")))
    scored.with_relations()

    def assert_untouched():
        assert {path: path.read_bytes() for path in planted} == planted

    config, test_set = ("--config", root / "config/config.yaml"), root / "test.tsv"
    one = (root / "submissions/alpha.tsv", "--test-set", test_set, *config)
    refused = [
        ("score", *one, "--output", root / "rows.parquet"),
        ("check", *one, "--max-violations", "100%", "--output", root / "rows.parquet"),
        ("audit", *one[1:], "--output", root / "rows.parquet"),
        ("prepare", test_set, "--output", root / "x.tsv"),
        ("bundle", root / "x.zip", "-d", root),
        ("scoring-program", root / "given", root / "out", *config),
        ("tira", "-i", test_set, "-p", one[0], "-o", root / "out", *config),
        ("init", root),
    ]
    assert [words[0] for words in refused if attempt(*words)] == []
    assert "metamorphic/violations.csv" in scored.update("metamorphic", code=1).text
    assert "pdf/acl.pdf" in scored.update("pdf", code=1).text
    assert_untouched()

    changes = [
        lambda: scored.submit("gamma", answers(ROWS, "gamma")),
        lambda: (root / "submissions/beta.tsv").unlink(),
        lambda: scored.configure(baselines=["duplicate"]),
        lambda: scored.configure(protocol=None, protocols=["pan2024"]),
    ]
    chance.shuffle(changes)
    for step, change in enumerate(changes):
        change()
        scored.update(*["figures"] * (step == seed))
        assert attempt("freeze", f"copy{step}", "-d", root)
        assert attempt("cache", "compact", "-d", root)
        assert attempt("cache", "prune", "--unused", "-d", root)
        assert_untouched()
    assert attempt("annotate", "--annotator", "3", "-d", root)
    assert attempt("fetch", "-d", root)
    assert_untouched()
    assert {path for path in files_of(scored.results) if "beta" in str(path)} <= set(planted)


@pytest.mark.slow
@pytest.mark.workflow
def test_the_workflow_leaves_a_projects_own_work_folder_alone(campaign):
    link_to_elsewhere(campaign, "work")
    planted = {campaign.write(name, MINE): MINE for name in BESIDE_OURS}
    campaign.run()
    assert {path: path.read_bytes() for path in planted} == planted
    # Snakemake deletes a job's outputs, so a changed partition must be out of its way by then.
    campaign.write("results/scores/alpha/en/sta.parquet", MINE)
    campaign.write("results/summary.csv", MINE)
    campaign.run()
    assert retired(campaign) == {"scores/alpha/en/sta.parquet": MINE, "summary.csv": MINE}


@pytest.mark.parametrize(
    "name",
    [
        *("summary.csv", "report.html", "run.json", ".publishing.json", "feedback/beta.html"),
        *("scores/alpha/en/sta.parquet", "tables", "scores"),
    ],
)
def test_a_users_file_in_our_place_is_refused_before_anything_is_written(campaign, name):
    mine = campaign.write(f"results/{name}", b'{"stamp": "my own"}')
    before = files_of(campaign.root)
    assert f"An output would replace {mine}," in campaign.update(code=1).text
    assert files_of(campaign.root) == before


def test_a_link_is_a_users_file_and_the_scratch_folder_cannot_be_one(campaign):
    campaign.results.mkdir()
    (campaign.results / "summary.csv").symlink_to("nowhere")
    assert "summary.csv" in campaign.update(code=1).text
    link_to_elsewhere(campaign, ".detoxeval")
    assert ".detoxeval is a link" in campaign.update(code=1).text


def test_a_changed_result_is_made_again_and_the_change_is_set_aside(scored):
    before = scored.published()
    names = ["leaderboard.csv", "run.json", "feedback/beta.html", "scores/beta/de/sim.parquet"]
    for name in names:
        scored.write(f"results/{name}", MINE)
    assert "Changed since it was written" in scored.update().text
    assert scored.published() == before and retired(scored) == dict.fromkeys(names, MINE)


def test_a_removed_teams_files_go_but_for_what_was_changed(scored):
    scored.write("results/feedback/beta.html", MINE)
    (scored.root / "submissions/beta.tsv").unlink()
    scored.update()
    assert not list(scored.results.rglob("*beta*"))
    assert retired(scored) == {"feedback/beta.html": MINE}


@pytest.mark.parametrize("lost", ["results/run.json", ".detoxeval"])
def test_either_copy_of_the_record_is_enough(scored, lost):
    subprocess.run(["rm", "-r", scored.root / lost], check=True)
    scored.submit("gamma", answers(ROWS, "gamma"))
    scored.update()
    assert not retired(scored)
    scored.assert_as_from_scratch()


def test_a_new_folder_of_results_is_not_taken_for_the_old_one(scored):
    shutil.rmtree(scored.results)
    scored.write("results/summary.csv", MINE)
    assert "An output would replace" in scored.update(code=1).text


def test_an_earlier_releases_unfinished_publishing_is_taken_up(scored):
    journal = {
        key: scored.record()[key] for key in ("format", "stamp", "test_set", "protocol_name")
    }
    scored.write("results/feedback/gone.html", MINE)
    names = {"outputs": ["feedback/gone.html", "summary.csv"]}
    scored.write("results/.publishing.json", json.dumps(journal | names).encode())
    scored.update()
    assert retired(scored) == {"feedback/gone.html": MINE}
    scored.assert_as_from_scratch()


def test_another_campaigns_scores_are_not_ours(scored, tmp_path):
    other = Campaign.create(tmp_path / "other", teams=["lastyear"])
    other.update()
    before = files_of(other.results)
    (scored.results / "scores/lastyear").symlink_to(other.results / "scores/lastyear")
    (scored.root / "submissions/beta.tsv").unlink()
    scored.update()
    assert files_of(other.results) == before


def test_a_command_does_not_write_over_a_frozen_result(scored, invoke):
    scored.call("freeze")
    output = "scored/frozen/final/results/segments.parquet"
    with pytest.raises(DetoxevalError, match="would replace"):
        invoke("score", "scored/submissions/alpha.tsv", "--output", output)


def test_a_cache_keeps_what_was_there_before_any_use_was_noted(scored):
    shutil.rmtree(scored.root / "cache/.detoxeval")
    scored.submit("gamma", answers(ROWS, "gamma"))
    scored.update()
    scored.configure(protocol="pan2024")
    assert "models/fluency" in scored.call("cache", "prune", "--unused")


def test_a_result_that_becomes_an_input_is_kept(scored):
    scored.configure(baselines=["duplicate"])
    scored.update()
    written = files_of(scored.results / "baselines")
    scored.configure(baselines=None, submissions=["submissions", "results/baselines"])
    for _ in range(2):
        scored.update()
        assert files_of(scored.results / "baselines") == written != {}
        assert "baseline_duplicate" in scored.table("leaderboard.csv")["team"]
    scored.configure(baselines={"copy": {"kind": "duplicate"}})
    assert "baseline_copy.tsv, which the config also names" in scored.update(code=1).text


@pytest.mark.parametrize(
    "words",
    [
        ("score", "sys", "--test-set", "scored/test.tsv"),
        ("score", "{method}/{lang}.parquet", "--test-set", "scored/test.tsv"),
        ("check", "sys", "--test-set", "scored/test.tsv"),
        ("audit", "--test-set", "sys"),
    ],
)
def test_an_output_that_is_read_as_part_of_a_folder_is_refused(invoke, tmp_path, words):
    earlier = ("score", "scored/submissions/alpha.tsv", "--output", "sys/en.parquet")
    for _ in range(2):  # A command may replace what it wrote before.
        invoke(*earlier)
    before = files_of(tmp_path / "sys")
    result = CliRunner().invoke(app, [*words, "--output", "sys/en.parquet"])
    assert "which is an input" in f"{result.exception} {result.output}"
    assert files_of(tmp_path / "sys") == before


def test_training_leaves_a_users_folder_alone(campaign):
    campaign.write("trained/mine/weights", MINE)
    recipe = {"kind": "classifier", "base": "models/toxicity", "data": "test.tsv"}
    campaign.configure(training={"mine": recipe})
    with pytest.raises(DetoxevalError, match=r"would replace .*trained/mine"):
        TrainingPlan(Workspace(campaign.root), read_campaign(campaign.root)).stale()


def test_what_was_paid_for_or_sampled_outlives_the_cache(scored):
    chance = Random(0)
    with chat_server(lambda _: completion(chance.choice(["yes", "none", "no"]))) as server:
        service = {"name": "m", "base_url": server.url}
        scored.configure(judges={"j": service}, baselines={"llm": service}, judge_rows=1)
        scored.update()
        server.script = lambda prompt: completion("none" if "more toxic" in prompt else "yes")
        scored.update("judge")
        asked, before = len(server.requests), scored.published()
        scored.call("cache", "prune", "--unused")
        shutil.rmtree(scored.root / "cache")
        shutil.rmtree(scored.results)
        scored.update("judge")
    assert len(server.requests) == asked and scored.published() == before


def test_a_cache_keeps_what_any_of_its_campaigns_uses(scored, tmp_path):
    fluency = scored.root / "cache" / scored.record()["models"]["fluency"]["signature"]
    other = Campaign.create(tmp_path / "other")
    other.configure(cache=str(scored.root / "cache"))
    assert other.update().loads == []
    scored.configure(protocol="pan2024")
    scored.call("cache", "prune", "--unused")
    other.root.rename(tmp_path / "moved")
    scored.call("cache", "prune", "--unused")
    assert list(fluency.glob("*.parquet"))
    (tmp_path / "moved").rename(other.root)
    other.configure(protocol="pan2024")
    (fluency / "notes.parquet").write_bytes(MINE)
    scored.call("cache", "prune", "--unused")
    assert [path.name for path in fluency.iterdir()] == ["notes.parquet"]
