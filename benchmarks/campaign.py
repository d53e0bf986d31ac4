"""What a large campaign costs besides inference, beside Snakemake on an empty workflow."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.running import PAN, SHARED, campaign, configure, measure, seconds_in_models, show
from detoxeval.cache.store import ModelCache, input_key
from detoxeval.campaign.planning import Planner, RunRequest
from detoxeval.campaign.reading import Campaign
from detoxeval.models.lite2 import VALUES
from detoxeval.workspace.folder import Workspace, read_campaign

LATE = SHARED / "data/odd/renamed_columns_and_spaces.zip"
COMPUTED = 20
ROUNDS = 3


def make_up_values(folder, left_out=frozenset()):
    """Fill the cache with logits that follow the texts' overlap, which saves hours.

    A few more inputs are left out, and returned, so that the model does load and run.
    """
    config = read_campaign(folder)
    planner = Planner(Campaign(Workspace(folder), config), RunRequest())
    chance = np.random.default_rng(0)
    for signature, (pending,) in planner.pending.items():
        inputs = sorted(set(pending) - left_out)[COMPUTED:]
        shared = [len(set(o) & set(s)) / len(set(o) | set(s)) for o, s in inputs]
        values = np.zeros((len(inputs), len(VALUES)), np.float32)
        values[:, :3] = chance.normal(3 * np.array(shared)[:, None], size=(len(inputs), 3))
        keys = list(map(input_key, inputs))
        ModelCache(Path(config.cache), signature).write(keys, keys, values, [False] * len(keys))
    return set(pending) - set(inputs)


def with_teams(folder, copies, cache):
    (folder / "teams").mkdir(parents=True)
    for copy in range(copies):
        for path in (PAN / "submissions").iterdir():
            (folder / "teams" / f"{copy}-{path.name}").symlink_to(path)
    keys = {"test_set": PAN / "test.tsv", "submissions": "teams", "cache": cache}
    configure(folder, protocol="lite2", **keys)
    return folder


def besides_inference(folder):
    cost = campaign(folder)
    return cost._replace(seconds=cost.seconds - seconds_in_models(folder))


def one_round(work, folder):
    """What an empty workflow costs, and then 26 teams, no change, and one more team."""
    snakemake = (sys.executable, "-m", "snakemake", "-c", "all", "-s", work / "Snakefile")
    empty = measure(*snakemake, "-d", work)
    with_teams(folder, 1, shutil.copytree(work / "cache", folder / "cache"))
    warm, idle = besides_inference(folder), campaign(folder)
    (folder / "teams/late.zip").symlink_to(LATE)
    return empty, warm, idle, besides_inference(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=0, help="of each team, for a larger run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        cache = work / "cache"
        left_out = make_up_values(with_teams(work / "cold", 1, cache))
        (work / "cold/teams/late.zip").symlink_to(LATE)
        make_up_values(work / "cold", left_out)
        (work / "Snakefile").write_text("rule all:\n    input: []\n")
        rounds = [one_round(work, work / f"round{number}") for number in range(ROUNDS)]
        empty, warm, idle, late = map(median, zip(*rounds, strict=True))
        show("empty workflow", empty)
        for label, cost in {
            "26 teams, besides their inference": warm,
            "nothing changed": idle,
            "a 27th team, besides its inference": late,
        }.items():
            show(label, cost, f"{cost.seconds / empty.seconds:.1f}x the empty workflow")

        if options.copies:
            large = besides_inference(with_teams(work / "large", options.copies, cache))
            remark = f"{large.seconds / warm.seconds:.1f}x the time of 26"
            show(f"{26 * options.copies} teams, likewise", large, remark)


if __name__ == "__main__":
    main()
