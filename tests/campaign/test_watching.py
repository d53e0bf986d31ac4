import os

import pytest

from detoxeval.campaign.inputs import changes


def test_a_run_waits_for_quiet_and_misses_no_change(campaign):
    path = campaign.root / "submissions/alpha.tsv"
    status = path.stat()

    def replace_in_disguise():
        campaign.write("other", path.read_bytes().upper()).replace(path)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    steps = [
        lambda: campaign.write("submissions/new/en.tsv", b"a"),
        lambda: campaign.write("submissions/new/en.tsv", b"ab"),
        *[lambda: None] * 4,
    ]
    watcher = changes(campaign.root, 1, lambda _: steps.pop(0)())
    next(watcher)
    next(watcher)
    assert len(steps) == 3
    replace_in_disguise()  # As if during the run.
    next(watcher)
    assert len(steps) == 1
    with pytest.raises(IndexError):
        next(watcher)
