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
from detoxeval.workspace.folder import Workspace, read_campaign

LATE = SHARED / "data/odd/renamed_columns_and_spaces.zip"
LITE_VALUES = 8
ROUNDS = 3


def make_up_values(folder):
    """Fill the cache with numbers that follow the texts' overlap, which saves half an hour."""
    config = read_campaign(folder)
    planner = Planner(Campaign(Workspace(folder), config), RunRequest())
    chance = np.random.default_rng(0)
    for signature, (inputs,) in planner.pending.items():
        shared = [len(set(o) & set(s)) / len(set(o) | set(s)) for o, s, _ in inputs]
        values = np.array(shared)[:, None] * chance.uniform(0.5, 1, (len(inputs), LITE_VALUES))
        keys = list(map(input_key, inputs))
        cache = ModelCache(Path(config.cache), signature)
        cache.write(keys, keys, values.astype(np.float32), [False] * len(keys))


def with_teams(folder, copies, cache):
    (folder / "teams").mkdir(parents=True)
    for copy in range(copies):
        for path in (PAN / "submissions").iterdir():
            (folder / "teams" / f"{copy}-{path.name}").symlink_to(path)
    keys = {"test_set": PAN / "test.tsv", "submissions": "teams", "cache": cache}
    configure(folder, protocol="lite", **keys)
    return folder


def one_round(work, folder):
    """What an empty workflow costs, and then 26 teams, no change, and one more team."""
    snakemake = (sys.executable, "-m", "snakemake", "-c", "all", "-s", work / "Snakefile")
    empty = measure(*snakemake, "-d", work)
    with_teams(folder, 1, shutil.copytree(work / "cache", folder / "cache"))
    warm, idle = campaign(folder), campaign(folder)
    (folder / "teams/late.zip").symlink_to(LATE)
    late = campaign(folder)
    return empty, warm, idle, late._replace(seconds=late.seconds - seconds_in_models(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cold", action="store_true", help="compute the values with `lite`")
    parser.add_argument("--copies", type=int, default=0, help="of each team, for a larger run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        cache = work / "cache"
        if options.cold:
            show("26 teams, cold", campaign(with_teams(work / "cold", 1, cache)))
        else:
            make_up_values(with_teams(work / "cold", 1, cache))
        (work / "Snakefile").write_text("rule all:\n    input: []\n")
        rounds = [one_round(work, work / f"round{number}") for number in range(ROUNDS)]
        empty, warm, idle, late = map(median, zip(*rounds, strict=True))
        show("empty workflow", empty)
        for label, cost in {
            "26 teams, warm cache": warm,
            "nothing changed": idle,
            "a 27th team, besides its inference": late,
        }.items():
            show(label, cost, f"{cost.seconds / empty.seconds:.1f}x the empty workflow")

        if options.copies:
            large = campaign(with_teams(work / "large", options.copies, cache))
            remark = f"{large.seconds / warm.seconds:.1f}x the time of 26"
            show(f"{26 * options.copies} teams, warm cache", large, remark)


if __name__ == "__main__":
    main()
