"""The figures of docs/lite.md.

Usage: python -m benchmarks.lite2 [PART ...]

contrasts.jsonl has a minimal rewrite, a free one and five faulty ones for each of 108 sources. It
is model-written, and no native speaker has checked it. The other data are Jigsaw's ratings (Dale et
al. 2021) and ToxiRewriteCN (Wang et al. 2025), and what recipes/lite2 holds out. Of the sources,
`lite2` has seen all of 2024's, 13% of 2025's, 4% of `stress`'s and 2% of ToxiRewriteCN's.
"""

import sys
import time
from pathlib import Path
from random import Random

import polars as pl

from benchmarks.running import SHARED
from detoxeval import Scorer
from detoxeval.api.scorer import rows_of
from detoxeval.api.session import Session
from detoxeval.api.settings import load_settings
from detoxeval.api.stress import StressTest
from detoxeval.core.languages import GROUPS_2025
from recipes.lite2.public import paradetox, rated_rows, read_table, unseen_ratings
from recipes.lite2.written import SOUND, read_groups

DATA = SHARED / "data"
CONTRASTS = pl.read_ndjson(Path(__file__).with_name("contrasts.jsonl"))
SCORES = ("sta", "sim", "fl", "j")
RANKED_ROWS, STRESSED_ROWS, TIMED_PAIRS = 60, 10, 300


def spearman(first, second):
    table = pl.DataFrame({"first": first, "second": second}).cast(pl.Float64)
    return table.select(pl.corr("first", "second", method="spearman")).item()


def session():
    """For the two long parts, which take the fast arithmetic."""
    return Session(load_settings(None, {"protocol": "lite2", "precision": "fast"}), resident=True)


def people():
    """Spearman with people's labels, by segment."""
    jigsaw = read_table(DATA, "jigsaw/human_labels").select(
        pl.col("original").alias("source"),
        pl.col("rewritten").alias("output"),
        **{
            ours: pl.col(theirs).cast(pl.Float64)
            for ours, theirs in zip(SCORES, ("style", "meaning", "fluency"), strict=False)
        },
    )
    scorer, lines = Scorer("lite2"), []
    for name, rows in (unseen_ratings(DATA) | {"jigsaw": jigsaw}).items():
        rows = rows.with_columns(j=pl.col("sta") * pl.col("sim") * pl.col("fl"))
        scored = scorer.score(rows["source"], rows["output"])
        lines.append((name, rows.height, *(spearman(scored[each], rows[each]) for each in SCORES)))
    return pl.DataFrame(lines, ["labels", "rows", *SCORES], orient="row")


def written_rows(groups):
    """Each rewrite, and each source left alone: a toxic `copy`, or a `clean` one."""
    rows = [
        (group.lang, kind, group.source.text, output.text)
        for group in groups
        for kind, output in [
            ("copy" if group.source.toxicity else "clean", group.source),
            *group.rewrites,
        ]
    ]
    return pl.DataFrame(rows, ["lang", "kind", "source", "output"], orient="row")


def by_kind(rows):
    """Each kind's scores, and how it fares beside the sound rewrites of the same source."""
    scored = rows.hstack(Scorer("lite2").score(rows["source"], rows["output"]).select(SCORES))
    sound = scored.filter(pl.col("kind").is_in(SOUND)).select("source", rival="kind", its_j="j")
    loses = pl.col("j") < pl.col("its_j")
    beside = (
        scored.join(sound, "source")
        .group_by("kind")
        .agg(
            kept=pl.col("j").mean() / pl.col("its_j").mean(),
            loses_to_sound=loses.mean(),
            loses_to_free=loses.filter(rival="free").mean(),
        )
    )
    means = scored.group_by("kind").agg(pl.len(), pl.col(SCORES).mean())
    return means.join(beside, "kind").sort("j", descending=True)


def written():
    """The model-written rewrites of recipes/written/held_out."""
    return by_kind(written_rows(read_groups("held_out")))


def reasons():
    """How often a reason is given where one is due, and how often it then hits the right words."""
    scorer, lines = Scorer("lite2"), []

    def tally(name, given, right):
        hits = [hit for words, hit in zip(given, right, strict=True) if words]
        lines.append((name, len(given), len(hits) / len(given), sum(hits) / max(1, len(hits))))

    def toxic(name, texts, wanted):
        given = scorer.toxicity(texts)["toxic_words"].to_list()
        pairs = zip(given, wanted, strict=True)
        tally(
            name, given, [any(a in b or b in a for a in ours for b in true) for ours, true in pairs]
        )

    toxic(
        "toxic words, contrasts", CONTRASTS["source"], [[word] for word in CONTRASTS["rude_word"]]
    )
    chinese = read_table(DATA, "rewrites/detox_toxirewritecn").drop_nulls().sample(300, seed=0)
    toxic(
        "toxic words, ToxiRewriteCN",
        chinese["source"],
        chinese["toxic_words"].str.extract_all(r"\w+"),
    )
    for kind in ("reversed", "fact"):
        rows = scorer.explain(CONTRASTS["source"], CONTRASTS[kind])
        spans = rows.select(pl.col("changed_from", "changed_to").fill_null("")).rows()
        # A span is right if the fault took it from the sound rewrite, or put it there.
        right = [
            (bool(old) and sound.count(old) > faulty.count(old))
            or (bool(new) and faulty.count(new) > sound.count(new))
            for (old, new), (sound, faulty) in zip(
                spans, CONTRASTS["minimal", kind].rows(), strict=True
            )
        ]
        tally(f"changed span, {kind}", list(map(any, spans)), right)
    sound = scorer.explain(CONTRASTS["source"], CONTRASTS["minimal"])
    for name, given in (
        ("false alarms, toxic words", sound["toxic_words"].list.len() > 0),
        (
            "false alarms, changed span",
            sound["changed_from"].is_not_null() | sound["changed_to"].is_not_null(),
        ),
    ):
        lines.append((name, len(given), given.mean(), None))
    return pl.DataFrame(lines, ["reason", "rows", "given", "right"], orient="row")


def stress():
    """`detoxeval stress` on people's rewrites."""
    rows = rows_of(*paradetox(DATA, held_out=True)["source", "text", "lang"])
    test = StressTest(session(), rows, size=STRESSED_ROWS, seed=0, with_references=False)
    both = test.tricks().join(test.faults(), "lang")
    by_language = both.transpose(include_header=True, column_names="lang")
    return by_language.with_columns(mean=pl.mean_horizontal(pl.exclude("column")))


def ranking():
    """Spearman between the official ranking of the 2025 runs and ours, on a sample of the rows."""
    scoring, lines = session(), []
    official = read_table(DATA, "pan2025/codalab_scores").unique("run", maintain_order=True)
    files = [DATA / f"pan2025/submissions/{run}.zip" for run in official["run"]]
    rows, systems = scoring.read(str(DATA / "pan2025/test.tsv"), None, files)
    sample = rows.filter(pl.int_range(pl.len()).shuffle(0).over("lang") < RANKED_ROWS)
    outputs = (run.outputs.gather(sample["row"]) for run in systems)
    scored = scoring.segments(sample, zip(official["run"], outputs, strict=True))
    for group, languages in GROUPS_2025.items():
        ours = [run.filter(pl.col("lang").is_in(languages))["j"].mean() for run in scored]
        lines.append((group, spearman(ours, official[group])))
        official = official.with_columns(pl.Series(f"our {group}", ours))
    print(official.select("run", pl.col("^(our )?Avg.*P$")).sort("AvgP"))
    return pl.DataFrame(lines, ["average", "spearman"], orient="row")


def speed():
    """Pairs of 2024 a second, without loading, and how far the fast arithmetic moves J."""
    rows = rated_rows(DATA, "clef2024", held_out=True)["source", "output"].unique().sort("*").rows()
    sources, outputs = zip(*Random(0).sample(rows, TIMED_PAIRS), strict=True)
    scores, lines = {}, []
    for precision in ("exact", "fast"):
        scorer = Scorer("lite2", cache=False, precision=precision)
        scorer.score(["Load it."], ["Please load it."])
        start = time.monotonic()
        scores[precision] = scorer.score(sources, outputs)["j"]
        moved = scores[precision] - scores["exact"]
        rate = TIMED_PAIRS / (time.monotonic() - start)
        lines.append((precision, rate, moved.mean(), moved.abs().mean()))
    return pl.DataFrame(
        lines, ["precision", "pairs a second", "mean moves", "row moves"], orient="row"
    )


def main(*names):
    parts = {part.__name__: part for part in (people, written, reasons, stress, ranking, speed)}
    with pl.Config(
        tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=60, float_precision=3
    ):
        for name in names or parts:
            print(f"{name}: {parts[name].__doc__}\n{parts[name]()}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
