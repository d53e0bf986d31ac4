"""`freeze --diff` names the test rows that changed."""

import json
import shutil

import pytest
from support.tables import HEADER, answers, make_rows, tsv


def changed(rows, at, column):
    rows = [list(row) for row in rows]
    rows[at][column] += " indeed"
    return rows


@pytest.mark.parametrize("is_older_copy", [False, True])
def test_a_changed_reference_and_a_changed_source(scored, is_older_copy):
    scored.call("freeze")
    if is_older_copy:
        path = scored.root / "frozen/final/freeze.json"
        manifest = json.loads(path.read_text())
        del manifest["files"]["results/test_rows.parquet"]
        (path.parent / "results/test_rows.parquet").unlink()
        path.write_text(json.dumps(manifest))
    rows = [*changed(changed(make_rows(), 5, 1), 2, 0), ("rude and new", "kind and new", "it")]
    scored.write("test.tsv", tsv(rows))
    scored.submit("alpha", answers(rows, "alpha"))
    scored.update()
    lines = scored.call("freeze", "--diff", code=1).splitlines()
    assert [line.strip() for line in lines if "test row" in line] == [
        "1 test row with another source: 2.",
        "1 test row with another reference: 5.",
        "1 test row added: 12.",
    ]


def test_a_changed_second_reference(campaign):
    rows, header = [(*row, f"{row[1]} too") for row in make_rows()], (*HEADER, "neutral_sentence_2")
    campaign.write("test.tsv", tsv(rows, header))
    campaign.update()
    shutil.rmtree(campaign.root / ".detoxeval")  # Freezing needs no scratch file.
    campaign.call("freeze")
    campaign.write("test.tsv", tsv(changed(rows, 7, 3), header))
    campaign.update()
    assert "1 test row with another reference: 7." in campaign.call("freeze", "--diff", code=1)
