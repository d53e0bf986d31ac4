"""Reproduce the counts of ACC and SIM in Table I of the META paper (Choo et al.).

    python -m benchmarks.meta_table [--cache FOLDER] [SYSTEM ...]

`detoxeval check` tests each system's rewrites of 10,000 Jigsaw sentences (Dale et al. 2021), with
the paper's toxic-bert and LaBSE. FL is not compared, because the paper names no checkpoint for it.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.running import SHARED, measure

JIGSAW = SHARED / "data/jigsaw"
TOXIC_BERT = {"name": "unitary/toxic-bert", "label": "toxic", "multi_label": True}
MODELS = {
    "toxicity": TOXIC_BERT,
    "similarity": {"name": "sentence-transformers/LaBSE"},
    # The relations need a model of fluency. FL is not counted, and this one's values are cached.
    "fluency": TOXIC_BERT,
}


class Violations(NamedTuple):
    acc: int
    sim: int


# The paper has one line for ParaGeDi, and does not say which of the two variants it ran.
PAPER = {
    "condbert": Violations(acc=106, sim=571),
    "paragedi_default": Violations(acc=82, sim=1_504),
    "paragedi_mined": Violations(acc=82, sim=1_504),
}


def count_violations(system, cache, scratch):
    """Run `detoxeval check` on one system, and count the rows that violate each relation."""
    config, rows = scratch / "config.yaml", scratch / f"{system}.parquet"
    settings = {"cache": str(cache), "metamorphic": {"alpha": 0.6, "models": MODELS}}
    config.write_text(json.dumps(settings))
    measure(
        *(sys.executable, "-m", "detoxeval", "check", JIGSAW / f"submissions/{system}.txt"),
        *("--test-set", JIGSAW / "test.txt", "--language", "en"),
        *("--config", config, "--max-violations", "100%", "--output", rows),
    )
    violated = pl.read_parquet(rows)
    return Violations(acc=violated["acc"].sum(), sim=violated["sim"].sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("systems", nargs="*", metavar="SYSTEM", help=f"of {', '.join(PAPER)}")
    parser.add_argument("--cache", type=Path, help="keep the models' values, so that a run resumes")
    arguments = parser.parse_args()
    for system in arguments.systems:
        if system not in PAPER:
            parser.error(f"{system} is not one of {', '.join(PAPER)}")
    if not JIGSAW.is_dir():
        sys.exit(f"The Jigsaw sentences are not at {JIGSAW}. Set DETOXEVAL_SHARED.")

    print(f"{'System':<18}{'ACC':>7}{'Paper':>7}{'SIM':>7}{'Paper':>7}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        cache = arguments.cache.resolve() if arguments.cache else scratch / "cache"
        for system in arguments.systems or PAPER:
            ours, paper = count_violations(system, cache, scratch), PAPER[system]
            counts = f"{ours.acc:>7,}{paper.acc:>7,}{ours.sim:>7,}{paper.sim:>7,}"
            print(f"{system:<18}{counts}", flush=True)


if __name__ == "__main__":
    main()
