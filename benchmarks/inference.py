"""A cold run beside the official evaluator's call pattern, a careful user and the limit.

It scores the 20 systems of 2024 on 60 sources in each of 9 languages, with stand-in references,
and stops if the three ways' scores differ by 1e-5.

The official pattern takes one team at a time, in batches of 32 in file order, and runs XCOMET
through `unbabel-comet` in batches of 512. It is timed on two teams and scaled by rows. With 540
rows a team, nearly all share one such batch, which pads somewhat more than 900 rows would.

The careful user removes duplicates and sorts by length. It is timed on every other source and
scaled by arithmetic. Both times leave out imports and the references' line, while detoxeval's time
is the whole run with its report.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import huggingface_hub.utils
import polars as pl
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


def ours(folder, models, test_set, submissions=CLEF / "submissions", **config):
    chosen = {role: {"name": models / role} for role in shapes.SHAPES}
    chosen["fluency"]["encoder"] = models / "fluency"
    keys = {"test_set": test_set, "submissions": submissions, "models": chosen}
    return campaign(folder, protocol="pan2025", **keys, **config)


def libraries(manner, models, rows, work):
    """The time leaves out the imports, which ours includes. Ends the run if the scores differ."""
    triples, target = work / "triples.json", work / "values.json"
    triples.write_text(json.dumps(rows.select(TEXTS).rows()))
    first = measure(sys.executable, HERE / "library_texts.py", manner, models, triples, target)
    values = json.loads(target.read_text())
    batch = 512 if manner == "baseline" else 16
    script = (find_python(), "-I", HERE / "library_xcomet.py")
    second = measure(*script, models / "fluency", triples, batch, target)
    fluency = json.loads(target.read_text())
    seconds = values.pop("seconds") + fluency.pop("seconds")
    theirs = pl.DataFrame(values | fluency)
    gaps = {metric: (rows[metric] - theirs[metric]).abs() for metric in ("sta", "sim", "fl")}
    # Where two probabilities or two span labels all but tie, float noise decides.
    flipped = gaps["fl"] > 1e-3
    worst = max(gaps["sta"].filter(~theirs["near_tie"]).max(), gaps["sim"].max())
    worst = max(worst, gaps["fl"].filter(~flipped).max())
    if worst > 1e-5 or flipped.mean() > 0.002:
        sys.exit(f"The scores differ: by {worst:.1e}, and in the spans of {flipped.sum()} rows.")
    remark = f"agrees to {worst:.1e} on {rows.height:,} rows; {flipped.sum()} differ in a span"
    return Cost(seconds, max(first.gigabytes, second.gigabytes)), remark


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


def compare(work, share, rows):
    models = work / "models"
    shapes.build(models, share)
    test_set = clef_part(work / "test.parquet", pl.int_range(pl.len()).over("lang") < rows)
    exact = ours(work / "exact", models, test_set)
    show("ours, 20 teams", exact)
    against_limit(work / "exact", exact, share)
    scored = segments(work / "exact").filter(pl.col("team") != REFERENCES, status="ok")

    (work / "alone").mkdir()
    (work / "alone" / TIMED_TEAMS[0]).symlink_to(CLEF / "submissions" / TIMED_TEAMS[0])
    alone = ours(work / "one", models, test_set, work / "alone")
    show("ours, one team", alone)

    distinct = scored.unique(TEXTS, maintain_order=True)
    part = distinct.filter(pl.col("row") % 2 == 0)
    careful, remark = libraries("careful", models, part, work)
    show("careful user, every other source", careful, remark)
    needed = [shapes.needed_operations(own.select(TEXTS).rows(), share) for own in (distinct, part)]
    careful = careful._replace(seconds=careful.seconds * needed[0] / needed[1])
    print(f"careful user, scaled by arithmetic to all sources: {careful.seconds:.0f} s")
    timed = []
    for team in TIMED_TEAMS:
        cost, remark = libraries("baseline", models, scored.filter(team=team), work)
        show(f"baseline, {team}", cost, remark)
        timed.append(cost.seconds)
    baseline = sum(timed) * scored.height / scored.filter(pl.col("team").is_in(TIMED_TEAMS)).height
    print(f"baseline, scaled by rows to 20 teams: {baseline:.0f} s")
    ratios = (baseline / exact.seconds, careful.seconds / exact.seconds)
    print(f"ours: {ratios[0]:.1f}x the baseline, {ratios[1]:.2f}x the careful user")
    print(f"one team: {timed[0] / alone.seconds:.1f}x the baseline", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depth", type=float, default=1 / 6, help="the share of layers to keep")
    parser.add_argument("--rows", type=int, default=60, help="test rows a language")
    options = parser.parse_args()
    find_python()
    huggingface_hub.utils.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as work:
        compare(Path(work), options.depth, options.rows)


if __name__ == "__main__":
    main()
