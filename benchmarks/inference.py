"""A cold run, exact and fast, beside the official evaluator's call pattern and ONNX Runtime.

It scores the 20 systems of 2024 on a few sources in each of 9 languages, with random weights and
stand-in references, and stops if the libraries' scores differ from the exact ones by 1e-5. On a
processor with AVX-512, both precisions run again, held to AVX2.

The official pattern takes one team at a time, in batches of 32 in file order, and runs XCOMET
through `unbabel-comet` in batches of 512. It is timed on two teams and scaled by rows. With few
rows a team, its batches are smaller, and pad less, than in a real campaign.

The careful user removes duplicates and sorts by length. It is timed on every other source and
scaled by arithmetic. Both times leave out imports, loading and the references' line, while
detoxeval's time is the whole run with its report. ONNX Runtime is timed on the embedder alone.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import huggingface_hub.utils
import polars as pl
import torch
import transformers

from benchmarks import shapes
from benchmarks.running import (
    CLEF,
    Cost,
    campaign,
    clef_part,
    measure,
    seconds_in_models,
    segments,
    show,
)
from detoxeval.core.teams import REFERENCES
from detoxeval.models.comet import find_python

HERE = Path(__file__).parent
TEXTS = ("output", "source", "reference")
TIMED_TEAMS = ("adugeen", "mt5_baseline")
HELD_TO_AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
}


def ours(folder, models, test_set, submissions=CLEF / "submissions", **config):
    chosen = {role: {"name": models / role} for role in shapes.SHAPES}
    chosen["fluency"]["encoder"] = models / "fluency"
    keys = {"test_set": test_set, "submissions": submissions, "models": chosen}
    return campaign(folder, protocol="pan2025", **keys, **config)


def libraries(manner, models, rows, work):
    """The cost of the libraries' way. Ends the run if the scores differ."""
    triples, target = work / "triples.json", work / "values.json"
    triples.write_text(json.dumps(rows.select(TEXTS).rows()))
    first = measure(sys.executable, HERE / "library_texts.py", manner, models, triples, target)
    values = json.loads(target.read_text())
    batch = 512 if manner == "baseline" else 16
    script = (find_python(), "-I", HERE / "library_xcomet.py")
    second = measure(*script, models / "fluency", triples, batch, target)
    fluency = json.loads(target.read_text())
    seconds, cpu_seconds = (
        values.pop(key) + fluency.pop(key) for key in ("seconds", "cpu_seconds")
    )
    theirs = pl.DataFrame(values | fluency)
    gaps = {metric: (rows[metric] - theirs[metric]).abs() for metric in ("sta", "sim", "fl")}
    # Where two probabilities or two span labels all but tie, float noise decides.
    flipped = gaps["fl"] > 1e-3
    worst = max(gaps["sta"].filter(~theirs["near_tie"]).max(), gaps["sim"].max())
    worst = max(worst, gaps["fl"].filter(~flipped).max())
    if worst > 1e-5 or flipped.mean() > 0.002:
        sys.exit(f"The scores differ: by {worst:.1e}, and in the spans of {flipped.sum()} rows.")
    remark = f"agrees to {worst:.1e} on {rows.height:,} rows; {flipped.sum()} differ in a span"
    return Cost(seconds, max(first.gigabytes, second.gigabytes), cpu_seconds), remark


def against_limit(folder, cost, share):
    rows = segments(folder).filter(status="ok")
    operations, rate = (
        shapes.needed_operations(rows.select(TEXTS).rows(), share),
        shapes.product_rate(),
    )
    limit, inside = operations / rate, seconds_in_models(folder)
    print(f"limit: {operations / 1e12:.1f} TFLOP at {rate / 1e9:.0f} GFLOP/s is {limit:.1f} s")
    print(
        f"ours: {limit / cost.seconds:.0%} of the limit; {cost.seconds - inside:.1f} s outside jobs"
    )


def both_precisions(folder, models, test_set, fast="fast"):
    """The costs of an exact run and a fast one."""
    costs, efforts = [], []
    for precision in ("exact", fast):
        costs.append(ours(folder / precision, models, test_set, precision=precision, device="cpu"))
        show(precision, costs[-1], f"{costs[-1].cpu_seconds:.0f} s of CPU")
        efforts.append(json.loads((folder / precision / "results/run.json").read_text())["models"])
    for role, effort in efforts[1].items():
        before, after = efforts[0][role]["seconds"], effort["seconds"]
        times = f"exact {before:.0f} s, {effort['precision']} {after:.0f} s: {before / after:.2f}x"
        print(f"{role}: {times}; {effort['computed']:,} inputs")
    print(
        f"the whole run: {costs[0].cpu_seconds / costs[1].cpu_seconds:.2f}x by CPU time", flush=True
    )
    return costs


def official_seconds(work, models, scored):
    seconds = 0
    for team in TIMED_TEAMS:
        cost, remark = libraries("baseline", models, scored.filter(team=team), work)
        show(f"official pattern, {team}", cost, remark)
        seconds += cost.cpu_seconds
    return seconds * scored.height / scored.filter(pl.col("team").is_in(TIMED_TEAMS)).height


def careful_seconds(work, models, scored, share):
    distinct = scored.unique(TEXTS, maintain_order=True)
    part = distinct.filter(pl.col("row") % 2 == 0)
    cost, remark = libraries("careful", models, part, work)
    show("careful user, every other source", cost, remark)
    needed = [shapes.needed_operations(own.select(TEXTS).rows(), share) for own in (distinct, part)]
    return cost.cpu_seconds * needed[0] / needed[1]


def beside_onnx_runtime(work, models, scored):
    texts, figures = work / "texts.json", work / "peer.json"
    texts.write_text(json.dumps(sorted(set(scored["output"]))))
    measure(sys.executable, "-m", "benchmarks.onnx_peer", models / "similarity", texts, figures)
    rates = json.loads(figures.read_text())
    for way, (seconds, error) in rates.items():
        ratio = rates["ours, exact"][0] / seconds
        print(
            f"embedder, {way:<22} {seconds:6.1f} s of CPU {ratio:.2f}x, squared error {error:.1e}"
        )


def compare(work, share, rows, with_careful_user):
    shapes.build(models := work / "models", share)
    test_set = clef_part(work / "test.parquet", pl.int_range(pl.len()).over("lang") < rows)
    exact, fast = both_precisions(work, models, test_set)
    against_limit(work / "exact", exact, share)
    scored = segments(work / "exact").filter(pl.col("team") != REFERENCES, status="ok")
    others = {"official pattern": official_seconds(work, models, scored)}
    if with_careful_user:
        others["careful user"] = careful_seconds(work, models, scored, share)
    for way, seconds in others.items():
        ratios = (
            f"exact is {seconds / exact.cpu_seconds:.1f}x, fast {seconds / fast.cpu_seconds:.1f}x"
        )
        print(
            f"{way}, scaled to {scored.height:,} rows: {seconds:.0f} s of CPU; {ratios}", flush=True
        )
    beside_onnx_runtime(work, models, scored)
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        print("Held to AVX2")
        with mock.patch.dict(os.environ, HELD_TO_AVX2):
            both_precisions(work / "held", models, test_set, "fast-float32")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depth", type=float, default=1, help="the share of layers to keep")
    parser.add_argument("--rows", type=int, default=10, help="test rows a language")
    parser.add_argument("--careful", action="store_true", help="time the careful user too")
    options = parser.parse_args()
    find_python()
    huggingface_hub.utils.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as work:
        compare(Path(work), options.depth, options.rows, options.careful)


if __name__ == "__main__":
    main()
