"""What lite and lite2 cost: their inference beside the bare encoder's, on the same texts."""

import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.running import CLEF, SHARED
from detoxeval.cache.store import ModelCache
from detoxeval.models.resolved import ModelFiles, ResolvedModel
from detoxeval.protocols.lite import MODEL
from detoxeval.scoring.inference import fill


def seconds(kind, inputs):
    weights = ModelFiles(name=MODEL.name, revision=MODEL.revision)
    resolved = ResolvedModel(kind=kind, sources={"weights": weights})
    model = resolved.load(resolved.fetch(), "cpu")
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        fill(ModelCache(Path(folder), kind), lambda: model, inputs, kind, quiet=True)
        return time.monotonic() - start


def main():
    labels = pl.read_csv(CLEF / "human_labels.tsv", separator="\t", infer_schema=False)
    labels = labels.select("team", output="neutral_sentence", source="toxic_sentence")
    russe = pl.read_csv(SHARED / "data/russe2022/test.tsv", separator="\t", infer_schema=False)
    cases = {
        "20 systems": labels.select("output", "source", reference=None),
        "one system": labels.filter(team="adugeen").select("output", "source", reference=None),
    }
    run = pl.read_csv(SHARED / "data/russe2022/submissions/orzhan.tsv", separator="\t")
    cases["with references"] = run.join(russe, "toxic_sentence").select(
        "neutral_sentence", "toxic_sentence", "neutral_sentence_right"
    )
    for name, rows in cases.items():
        texts = {(text,) for row in rows.rows() for text in row if text}
        bare = seconds("embedder", texts)
        lite, lite2 = (seconds(kind, rows.rows()) for kind in ("lite", "lite2"))
        ratios = f"lite {lite / bare:.2f}x that, lite2 {lite2 / lite:.2f}x lite"
        print(f"{name:<16} bare {bare:5.1f} s, {ratios}", flush=True)


if __name__ == "__main__":
    main()
