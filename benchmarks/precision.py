"""How far `precision: fast` moves a team's scores in each language, with trained weights.

It scores one system of 2025 without references, in both precisions on a CPU. FL has the least
room, because it jumps when a span's label turns. That averages out over many rows, so a language
with fewer rows moves more.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl

from benchmarks import trained
from benchmarks.running import PAN, campaign, segments, show

TEAM = "gemma_all_data_lora.zip"
METRICS = ("sta", "sim", "fl", "j")
A_JUMP = {"sta": 0.2, "fl": 0.008}  # The least that a turned comparison or span label moves.


def run(work, rows):
    if not (work / "models").exists():
        trained.classifier(work / "models/toxicity")
        trained.fluency(work / "models/fluency")
    test_set = pl.read_csv(PAN / "test.tsv", separator="\t", infer_schema=False)
    test_set = test_set.with_columns(spare=pl.int_range(pl.len()).over("lang") >= rows)
    test_set.write_parquet(work / "test.parquet")
    (work / "teams").mkdir(exist_ok=True)
    (work / "teams" / TEAM).write_bytes((PAN / "submissions" / TEAM).read_bytes())
    models = {"toxicity": {"name": "models/toxicity"}}
    models["fluency"] = {"name": "models/fluency", "encoder": "models/fluency"}
    keys = {
        "test_set": "test.parquet",
        "exclude": "spare",
        "submissions": "teams",
        "models": models,
    }
    scored = []
    for precision in ("exact", "fast"):
        show(precision, campaign(work, protocol="pan2025", precision=precision, **keys))
        scored.append(segments(work))
    exact, fast = scored
    return exact.select("lang", *(fast[metric] - exact[metric] for metric in METRICS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=600, help="test rows a language")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the models and the cache")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = options.keep or Path(name)
        shifts = run(work, options.rows)
    by_language = shifts.group_by("lang").mean()
    for metric in METRICS:
        lang, largest = by_language.sort(pl.col(metric).abs()).select("lang", metric).row(-1)
        there = shifts.filter(lang=lang)[metric]
        line = f"{metric}: {shifts[metric].mean():+.5f} over all, at most {largest:+.5f}"
        line += f" ({lang}, standard error {there.std() / len(there) ** 0.5:.5f})"
        if metric in A_JUMP:
            line += (
                f", {(shifts[metric].abs() > A_JUMP[metric]).sum()} of {len(shifts):,} rows jump"
            )
        print(line)
    within = by_language.select(pl.col(METRICS).abs() <= 0.001).sum()
    print("languages within 0.001:", within.row(0, named=True))


if __name__ == "__main__":
    main()
