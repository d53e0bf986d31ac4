"""`precision: fast` beside the exact mode at full depth, and beside ONNX Runtime.

It scores the 20 systems of 2024 on a few sources in each of 9 languages, with random weights. The
times include loading and converting each model. On a processor with AVX-512 it runs again, held to
AVX2. ONNX Runtime is timed on the embedder alone.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import polars as pl
import torch

from benchmarks import shapes
from benchmarks.inference import against_limit, ours
from benchmarks.running import clef_part, measure, segments, show

HELD_TO_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}


def both_precisions(folder, models, test_set):
    costs, efforts = {}, {}
    for precision in ("exact", "fast"):
        costs[precision] = ours(
            folder / precision, models, test_set, precision=precision, device="cpu"
        )
        show(precision, costs[precision])
        efforts[precision] = json.loads((folder / precision / "results/run.json").read_text())[
            "models"
        ]
    against_limit(folder / "exact", costs["exact"], 1)
    for role, fast in efforts["fast"].items():
        exact = efforts["exact"][role]["seconds"]
        times = f"{exact:.0f} s, fast {fast['seconds']:.0f} s: {exact / fast['seconds']:.2f}x"
        print(f"{role}: exact {times}; {fast['computed']:,} inputs")
    print(f"the whole run: {costs['exact'].seconds / costs['fast'].seconds:.2f}x", flush=True)


def beside_onnx_runtime(work, models, scored):
    texts, figures = work / "texts.json", work / "peer.json"
    texts.write_text(json.dumps(sorted(set(scored["output"].drop_nulls()))))
    measure(sys.executable, "-m", "benchmarks.onnx_peer", models / "similarity", texts, figures)
    rates = json.loads(figures.read_text())
    for way, (seconds, error) in rates.items():
        ratio = rates["ours, exact"][0] / seconds
        print(f"embedder, {way:<20} {seconds:6.1f} s {ratio:.2f}x, squared error {error:.1e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10, help="test rows a language")
    rows, capability = parser.parse_args().rows, torch.backends.cpu.get_cpu_capability()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        shapes.build(models := work / "models", 1)
        test_set = clef_part(work / "test.parquet", pl.int_range(pl.len()).over("lang") < rows)
        print(f"With all of this processor's instructions ({capability})")
        both_precisions(work / "all", models, test_set)
        beside_onnx_runtime(work, models, segments(work / "all/exact"))
        if capability == "AVX512":
            print("Held to AVX2")
            with mock.patch.dict(os.environ, HELD_TO_AVX2):
                both_precisions(work / "held", models, test_set)


if __name__ == "__main__":
    main()
