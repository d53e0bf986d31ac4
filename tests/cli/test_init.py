import subprocess

import pytest
import yaml
from support.campaigns import DETOXEVAL

from detoxeval.config.files import validate_config


def detoxeval(*arguments):
    return subprocess.run([*DETOXEVAL, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("flags", "protocol", "teams"), [((), "pan2025", 0), (["--example"], "lite2", 6)]
)
def test_init_makes_a_valid_campaign(tmp_path, flags, protocol, teams):
    assert detoxeval("init", tmp_path, *flags).returncode == 0
    config = validate_config(yaml.safe_load((tmp_path / "config/config.yaml").read_text()))
    assert config.protocol == protocol
    assert len(list((tmp_path / config.submissions[0]).iterdir())) == teams


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "resources").mkdir()
    (tmp_path / "resources/test.tsv").write_text("mine")
    done = detoxeval("init", tmp_path, "--example")
    assert done.returncode == 1 and "already exists" in done.stderr
    assert (tmp_path / "resources/test.tsv").read_text() == "mine"
    assert not (tmp_path / "config").exists()


@pytest.mark.parametrize("own_rules", [None, "*.pyc\n"])
def test_git_takes_nothing_that_holds_references_or_keys(scored, own_rules):
    (scored.root / "config").rename(scored.root.parent / "config")
    if own_rules:
        scored.write(".gitignore", own_rules.encode())
    assert detoxeval("init", scored.root).returncode == 0
    (scored.root.parent / "config/config.yaml").replace(scored.root / "config/config.yaml")
    (scored.root / "test.tsv").rename(scored.root / "resources/test.tsv")
    scored.configure(test_set="resources/test.tsv")
    scored.write("results/report.html", b"kind en remark")
    scored.with_relations().run("metamorphic")
    scored.call("annotate", "--annotator", "3")
    scored.call("freeze")
    subprocess.run(["git", "init", "-q"], cwd=scored.root, check=True)
    taken = subprocess.check_output(["git", "add", "--dry-run", "."], cwd=scored.root, text=True)
    tops = {line.split("'")[1].partition("/")[0] for line in taken.splitlines()}
    assert tops == {".gitignore", "config", "models", "submissions", "calls.jsonl"}
    assert own_rules in (None, (scored.root / ".gitignore").read_text())


def test_run_outside_a_campaign_says_how_to_make_one(tmp_path):
    done = detoxeval("run", "-d", tmp_path)
    assert done.returncode == 1 and "detoxeval init" in done.stderr
