import sys

import pytest
from support.tables import answers, make_rows, tsv

pytestmark = pytest.mark.workflow

SCRIPT = """\
import sys
for line in sys.stdin:
    print(line.strip().replace("rude", "{}"))
    print(line, end="", file=open("asked.txt", "a"))
"""


def outputs(campaign, team):
    return campaign.table("segments.parquet").filter(team=team)["output"].to_list()


@pytest.mark.slow
def test_baselines_join_a_scored_campaign_and_follow_their_inputs(scored):
    scored.write("words.txt", b"rude\n")
    scored.write("system.py", SCRIPT.format("mild").encode())
    mine = {"kind": "command", "command": [sys.executable, "system.py"], "languages": ["en", "it"]}
    mine["depends"] = ["system.py"]
    scored.configure(baselines=["duplicate", {"delete": {"lexicon": "words.txt"}}, {"mine": mine}])
    assert "generate" in scored.run("-n").text and not (scored.root / "asked.txt").exists()
    scored.run()
    sources = [source for source, _, _ in make_rows()]
    assert outputs(scored, "baseline_duplicate") == sources
    assert outputs(scored, "baseline_delete") == [own.removeprefix("rude ") for own in sources]
    mild = [None if " de " in own else own.replace("rude", "mild") for own in sources]
    assert outputs(scored, "baseline_mine") == mild
    assert scored.table("leaderboard.csv").filter(kind="baseline").height == 3
    expected = tsv(answers(make_rows(["en", "it"]), "mild"))
    assert (scored.results / "baselines/baseline_mine.tsv").read_bytes() == expected
    assert not scored.update().rewritten
    assert len((scored.root / "asked.txt").read_text().splitlines()) == 8

    scored.write("system.py", SCRIPT.format("soft").encode())
    changed = scored.run("results/leaderboard.csv").partitions
    assert outputs(scored, "baseline_mine")[0] == "soft en remark 0"
    assert changed and all("baseline_mine" in name for name in changed)
    scored.assert_as_from_scratch()


@pytest.mark.slow
def test_a_command_that_changes_its_own_input_is_told_so(campaign):
    campaign.write("system.py", SCRIPT.format("mild").encode())
    campaign.write("asked.txt", b"")
    mine = {"kind": "command", "command": [sys.executable, "-m", "system"], "depends": "asked.txt"}
    campaign.configure(baselines={"mine": mine})
    assert "must not write to what it lists under `depends`" in campaign.run(code=1).text


def test_a_command_that_declares_no_files_runs_once_in_every_run(scored):
    scored.write("system.py", SCRIPT.format("mild").encode())
    scored.configure(
        baselines={"mine": {"kind": "command", "command": [sys.executable, "system.py"]}}
    )
    scored.update()
    assert not scored.run().rewritten
    assert len((scored.root / "asked.txt").read_text().splitlines()) == 2 * len(make_rows())
