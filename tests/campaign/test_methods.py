"""Methods with seeds and checkpoints, from a tree of text files to the table."""

import json
import shutil
from statistics import mean, stdev

import polars as pl
import pytest
from support.campaigns import Campaign
from support.tables import answers, make_rows

from detoxeval import DetoxevalError

METHODS, SEEDS, CHECKPOINTS = ("bart", "t5"), "123", ("500", "1000")
PATTERN = "out/{method}/{seed}/{checkpoint}"


def lines(texts):
    return "".join(f"{text}\n" for text in texts).encode()


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("study") / "campaign", teams=())
    phases = {}
    for name in ("test", "dev"):
        sources = [f"rude {name} remark {at}" for at in range(8)]
        campaign.write(f"{name}.src", lines(sources))
        campaign.write(f"{name}.ref", lines(text.replace("rude", "kind") for text in sources))
        for run in (
            f"{m}/{seed}/{step}" for m in METHODS for seed in SEEDS for step in CHECKPOINTS
        ):
            campaign.write(f"out/{run}.{name}.txt", lines(t.replace("rude", run) for t in sources))
        files = {"test_set": f"{name}.src", "references": f"{name}.ref"}
        phases[name] = files | {"submissions": [f"{PATTERN}.{name}.txt"]}
    campaign.write("simple/copy.txt", (campaign.root / "test.src").read_bytes())
    phases["test"] |= {"choose_on": "dev", "submissions": [f"{PATTERN}.test.txt", "simple"]}
    campaign.configure(test_set=None, submissions=None, test_sets=phases, language="en")
    campaign.configure(rank_runs="mean", metrics=["chrf"], statistics={"baseline": "copy"})
    campaign.update()
    return campaign


@pytest.fixture
def study(studied, tmp_path):
    return studied.copy(tmp_path / "study")


def figures(campaign, phase, score="j"):
    return dict(campaign.table(f"{phase}/pan2025/summary.csv").select("team", score).rows())


def best_on(campaign, phase, method):
    j = figures(campaign, phase)
    return [max((f"{method}/{seed}/{step}" for step in CHECKPOINTS), key=j.get) for seed in SEEDS]


def text(campaign, name):
    return (campaign.results / "test/pan2025" / name).read_text()


def test_checkpoints_are_chosen_on_dev_and_their_seeds_averaged_on_test(studied):
    table = studied.table("test/pan2025/statistics/methods.csv")
    ranking = studied.table("test/pan2025/statistics/ranking.csv")
    assert set(ranking["team"]) == {*METHODS, "copy", "Human References"}
    assert any(best_on(studied, "dev", m) != best_on(studied, "test", m) for m in METHODS)
    for method in METHODS:
        for score in ("sta", "j", "chrf"):
            values = [
                figures(studied, "test", score)[run] for run in best_on(studied, "dev", method)
            ]
            line = table.filter(team=method, metric=score).select("runs", "mean", "sd")
            assert line.row(0) == pytest.approx((3, mean(values), stdev(values)))
        j = table.filter(team=method, metric="j").row(0, named=True)
        assert ranking.filter(team=method)["value"].item() == pytest.approx(j["mean"])
        for name in ("text/methods.txt", "markdown/leaderboard_AvgP.md", "markdown/appendix.md"):
            assert f" ± {j['sd']:.3f}" in text(studied, f"tables/{name}")
    chosen = studied.table("test/pan2025/statistics/checkpoints.csv").filter("chosen")["team"]
    assert list(chosen) == [run for method in METHODS for run in best_on(studied, "dev", method)]
    assert "best J on dev" in text(studied, "tables/methods.tex")
    assert "optimistic" not in text(studied, "tables/methods.tex")
    assert "optimistic" in (studied.results / "dev/pan2025/tables/methods.tex").read_text()


def test_a_study_has_no_pages_for_others(studied):
    pages = {
        path.relative_to(studied.results).as_posix() for path in studied.results.rglob("*.html")
    }
    assert pages and {name.split("/", 2)[2] for name in pages} == {"report.html"}


def test_one_language_has_no_column_twice(studied):
    about = ["team", "name", "kind", "unranked", "cluster"]
    for name, columns in (("methods", ["STA", "SIM", "FL", "J", "chrF"]), ("leaderboard", ["EN"])):
        header = studied.table(f"test/pan2025/tables/csv/{name}_AvgP.csv").columns
        assert header == [*about, *columns, "signature"]


def test_marks_follow_the_tests_against_the_baseline(study):
    for seed in SEEDS:
        for step in CHECKPOINTS:
            shutil.copy(study.root / "test.ref", study.root / f"out/t5/{seed}/{step}.test.txt")
    study.update()
    table = study.table("test/pan2025/statistics/methods.csv")
    verdicts = dict(table.filter(metric="chrf").select("team", "verdict").rows())
    assert verdicts == {"t5": "better", "bart": "worse", "copy": None, "Human References": None}
    assert "100.00 ± 0.00 ▲" in text(study, "tables/text/methods.txt")
    pairs = study.table("test/pan2025/statistics/pairs.csv")
    both = pairs.filter(
        pl.col("team").is_in(["bart", "copy"]), pl.col("other").is_in(["bart", "copy"])
    )
    assert both["p"].item() == table.filter(team="bart", metric="j")["p"].item()


def test_a_change_on_dev_changes_the_choice_on_test(study):
    before = best_on(study, "dev", "bart")[0]
    other = next(run for step in CHECKPOINTS if (run := f"bart/1/{step}") != before)
    shutil.copy(study.root / "dev.ref", study.root / f"out/{other}.dev.txt")
    study.write(f"out/{before}.dev.txt", lines(["x"] + [" "] * 6 + ["y"]))
    study.update("figures")
    assert other in study.table("test/pan2025/statistics/checkpoints.csv").filter("chosen")["team"]
    (study.root / f"out/{other}.test.txt").unlink()
    assert f"{other} is the best checkpoint on dev, and has no file" in study.update(code=1).text


@pytest.mark.parametrize(
    ("removed", "message"),
    [("*.test.txt", "is the best checkpoint on dev"), ("*.dev.txt", "No checkpoint of bart/3")],
)
def test_a_seed_needs_outputs_on_both_sets(study, removed, message):
    for path in (study.root / "out/bart/3").glob(removed):
        path.unlink()
    assert message in study.update(code=1).text


def test_a_stray_file_is_not_taken_for_a_seed_and_the_sheet_can_join_methods(study):
    study.write("teams.csv", b"team,run_of\nt5,bart\n")
    study.configure(teams="teams.csv")
    assert "means over 6 runs" in study.update().text
    shutil.copy(study.root / "test.src", study.root / "simple/bart.txt")
    phases = study.config["test_sets"]
    phases["test"]["submissions"][1] = "simple/{method}.txt"
    study.configure(test_sets=phases)
    assert "bart has no seed, and others of its method have" in study.update(code=1).text


def test_checkpoints_are_never_taken_for_repeats_and_best_says_where_it_picks(study):
    single = {"test_set": "test.src", "submissions": f"{PATTERN}.test.txt"}
    study.configure(test_sets=None, metrics=None, statistics=None, **single)
    assert "bart/1 has 2 checkpoints" in study.update(code=1).text
    study.configure(rank_runs="best")
    study.update()
    ranked = study.table("statistics/ranking.csv").drop_nulls("rank")
    assert sorted(ranked["name"]) == list(METHODS)
    for name in ("tables/methods.tex", "tables/leaderboard_AvgP.tex", "report.html"):
        assert "best on this very test set" in (study.results / name).read_text(), name


def test_the_sheet_names_a_method_and_a_refused_run_is_not_averaged(study):
    study.write("teams.csv", b"team,name,kind\nbart,BART large,\ncopy,,baseline\n")
    study.configure(teams="teams.csv")
    study.write(f"out/{best_on(study, 'dev', 'bart')[0]}.test.txt", b"one line\n")
    shown = study.update().text
    assert "Refused: bart/1" in shown and "copy (baseline)" in shown
    table = study.table("test/pan2025/statistics/methods.csv").filter(metric="j")
    assert dict(table.select("name", "runs").rows())["BART large"] == 2
    assert "Runs" in study.table("test/pan2025/tables/csv/methods_AvgP.csv").columns
    study.configure(statistics={"baseline": "cpy"})
    assert "Did you mean 'copy'?" in study.update(code=1).text


def test_a_teams_sheet_can_say_which_files_are_repeats(scored):
    scored.submit("gamma", answers(make_rows(), "gamma"))
    scored.submit("late", answers(make_rows(), "late"))
    scored.write("teams.csv", b"team,run_of,status\nbeta,alpha,\nlate,alpha,late\n")
    models = scored.config["models"]
    scored.configure(teams="teams.csv", rank_runs="mean", models=models)
    scored.configure(protocol=None, protocols=["pan2025", "pan2025-paper"])
    scored.update()
    board = dict(scored.table("test/pan2025/leaderboard.csv").select("team", "AvgP").rows())
    moved = scored.table("test/pan2025-paper/statistics/movement.csv").filter(column="AvgP")
    expected = {"alpha": mean([board["alpha"], board["beta"]]), "gamma": board["gamma"]}
    assert dict(moved.select("team", "value_before").rows()) == pytest.approx(expected)


def test_score_prints_the_same_table_without_a_campaign(study, invoke):
    single = {"test_set": "test.src", "references": "test.ref"}
    study.configure(
        test_sets=None, submissions=["out/{method}/{seed}/500.test.txt", "simple"], **single
    )
    study.update()
    files = ("study/out/{method}/{seed}/500.test.txt", "study/simple/copy.txt")
    words = ("score", *files, "--test-set", "study/test.src")
    config = ("--config", "study/config/config.yaml")
    printed = invoke(*words, config=config).stdout
    assert printed == (study.results / "tables/text/methods.txt").read_text()
    found = json.loads(invoke(*words, "--json", "--baseline", "t5", config=config).stdout)
    assert {line["baseline"] for line in found["methods"]} == {"t5"}


def test_score_tells_files_of_one_name_apart(studied, invoke):
    files = [str(studied.root / f"out/{method}/1/500.test.txt") for method in METHODS]
    about = ("--test-set", str(studied.root / "test.src"), "--language", "en", "--json")
    found = json.loads(invoke("score", *files, *about).stdout)
    with pytest.raises(DetoxevalError, match="Did you mean 'seed'"):
        invoke("score", "out/{method}/{sead}.txt", *about)
    assert [line["team"] for line in found["summary"]] == ["bart/1/500.test", "t5/1/500.test"]
