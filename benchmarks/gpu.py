"""The 2025 campaign on a GPU, exact and fast, beside the official call pattern, with no network.

The models have the official shapes and random weights, with a tokenizer that is trained here.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import polars as pl
import torch

from benchmarks import shapes
from benchmarks.inference import HERE, TEXTS, ours
from benchmarks.running import PAN, measure, segments, show
from detoxeval.config.schema import Limits, Reading
from detoxeval.core.errors import ModelError
from detoxeval.ingest.headers import SUBMISSION
from detoxeval.ingest.reader import Reader
from detoxeval.ingest.uploads import read_upload
from detoxeval.models.comet import find_python
from detoxeval.models.runtime import describe_device, find_device

AS_REFERENCES, TIMED_TEAM = "mt0_detoxify.zip", "gemma_all_data_lora"
AIM_SECONDS = 300


def write_test_set(path, share):
    """Every so many rows. The references are not public, so one team's outputs stand in."""
    rows = pl.read_csv(PAN / "test.tsv", separator="\t", infer_schema=False)
    files = read_upload(PAN / "submissions" / AS_REFERENCES, Limits())
    given = {each.source: each.texts[0] for each in Reader(SUBMISSION, Reading()).read(files)}
    references = [given.get(source) or source for source in rows["toxic_sentence"]]
    rows = rows.with_columns(
        neutral_sentence=pl.Series(references),
        spare=pl.int_range(pl.len()).over("lang") % round(1 / share) > 0,
    )
    rows.write_parquet(path)
    return rows


def official_seconds(work, rows):
    """The call pattern on one team's rows, and a remark on what it had to leave out."""
    triples, target = work / "triples.json", work / "values.json"
    triples.write_text(json.dumps(rows.select(TEXTS).rows()))
    measure(sys.executable, HERE / "library_texts.py", "baseline", work / "models", triples, target)
    seconds = json.loads(target.read_text())["seconds"]
    try:
        script = (find_python(), "-I", HERE / "library_xcomet.py")
    except ModelError:
        return seconds, "WITHOUT fluency, which needs `detoxeval setup-comet`"
    measure(*script, work / "models/fluency", triples, 512, target)
    return seconds + json.loads(target.read_text())["seconds"], ""


def check(work, device, share, depth):
    rows = write_test_set(work / "test.parquet", share)
    tokenizer = shapes.train_tokenizer([*rows["toxic_sentence"], *rows["neutral_sentence"]])
    shapes.build(work / "models", depth, tokenizer)
    costs = {}
    for precision in ("exact", "fast"):
        settings = {"precision": precision, "device": device, "exclude": "spare"}
        given = (work / "models", work / "test.parquet", PAN / "submissions")
        costs[precision] = ours(work / precision, *given, **settings)
        show(f"{precision}, {100 * share:.3g}% of the rows", costs[precision])
    exact, fast = (segments(work / precision) for precision in costs)
    for metric in ("sta", "sim", "fl"):
        shifts = exact.select("team", "lang", shift=fast[metric] - exact[metric])
        largest = shifts.group_by("team", "lang").mean()["shift"].abs().max()
        print(f"fast moves a team's {metric} in a language by at most {largest:.5f}")
    answered = exact.filter(status="ok")
    timed = answered.filter(team=TIMED_TEAM)
    seconds, remark = official_seconds(work, timed)
    official = seconds * answered.height / timed.height
    print(f"official call pattern: {seconds:.0f} s for one team, {official:.0f} s for all {remark}")
    for precision, cost in costs.items():
        whole = f"at most {cost.seconds / share:.0f} s for all rows (the aim: {AIM_SECONDS} s)"
        print(f"{precision}: {official / cost.seconds:.1f}x the official pattern, {whole}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1 / 4, help="of the test rows, as 1/n")
    parser.add_argument("--depth", type=float, default=1, help="the share of layers to keep")
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    if not PAN.is_dir():
        sys.exit(f"The 2025 campaign is not at {PAN}. Set DETOXEVAL_SHARED.")
    try:
        device = find_device(options.device)
    except ModelError as error:
        sys.exit(str(error))
    print(f"torch {torch.__version__} on {describe_device(device)}", flush=True)
    with tempfile.TemporaryDirectory() as work:
        check(Path(work), device, options.share, options.depth)


if __name__ == "__main__":
    main()
