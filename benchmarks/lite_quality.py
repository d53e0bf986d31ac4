"""The figures of docs/lite.md that come from data which no model learnt from.

Usage: python -m benchmarks.lite_quality PROTOCOL [PART ...]

contrasts.jsonl has a minimal rewrite, a free one and five faulty ones for each of 108 sources. It
is model-written, and no native speaker has checked it. The other data are Jigsaw's ratings (Dale et
al. 2021), English similarity sets (Babakov et al. 2022), entailment in English (Bowman et al. 2020)
and Hebrew (HebNLI), RuPAWS (Martynov et al. 2022), RuCoLA, EsCoLA, ItaCoLA and ToxiRewriteCN (Wang
et al. 2025).
"""

import sys
from pathlib import Path

import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.running import SHARED
from detoxeval import Scorer
from detoxeval.api.scorer import rows_of
from detoxeval.api.session import Session
from detoxeval.api.settings import load_settings
from detoxeval.api.stress import StressTest
from detoxeval.core.languages import GROUPS_2025
from recipes.lite.data import at_most, rewrites
from recipes.lite2.corpora import read_table

DATA = SHARED / "data"
CONTRASTS = pl.read_ndjson(Path(__file__).with_name("contrasts.jsonl"))
FAULTS = ("reversed", "fact", "disguised", "broken", "demeaning")


def spearman(first, second):
    table = pl.DataFrame({"first": first, "second": second}).cast(pl.Float64)
    return table.select(pl.corr("first", "second", method="spearman")).item()


def session_of(protocol):
    return Session(load_settings(None, {"protocol": protocol}), resident=True)


def transfer(protocol):
    """Agreement with people on whole data sets that were kept out of training."""
    scorer, figures = Scorer(protocol), {}
    jigsaw = read_table(DATA, "jigsaw/human_labels")
    labels = jigsaw.select(pl.col("style", "meaning", "fluency").cast(pl.Float64))
    labels = labels.with_columns(j=pl.col("style") * pl.col("meaning") * pl.col("fluency"))
    scored = scorer.score(jigsaw["original"], jigsaw["rewritten"])
    for ours, theirs in zip(("sta", "sim", "fl", "j"), labels, strict=True):
        figures[f"jigsaw, Spearman of {ours}"] = spearman(scored[ours], theirs)

    def scored_sample(name, size):
        table = read_table(DATA, name).sample(size, seed=0)
        source = table["source" if "source" in table else "text"]
        return table.hstack(scorer.score(source, table["text"]).select("sim", "fl"))

    by_set = scored_sample("meaning/sim_mis_benchmark", 1_500).partition_by("set")
    correlations = [spearman(part["sim"], part["score"]) for part in by_set]
    figures["MIS benchmark, mean Spearman of sim"] = sum(correlations) / len(correlations)
    for name, same in (("nli_wiki_protocols", "entailment"), ("nli_hebnli", "entailment")):
        table = scored_sample(f"meaning/{name}", 600).filter(pl.col("label") != "neutral")
        figures[f"{name}, AUC of sim"] = roc_auc_score(table["label"] == same, table["sim"])
    table = scored_sample("meaning/contrast_rupaws_wiki", 400)
    figures["rupaws, AUC of sim"] = roc_auc_score(table["label"] == "same", table["sim"])
    for name in ("rucola", "escola", "itacola"):
        table = scored_sample(f"acceptability/accept_{name}", 500)
        figures[f"{name}, AUC of fl"] = roc_auc_score(table["acceptable"] == "1", table["fl"])
    return pl.DataFrame(list(figures.items()), ["figure", "value"], orient="row")


def contrasts(protocol):
    """The share of a minimal rewrite's J that each kind keeps, and how often `free` beats it."""
    scorer = Scorer(protocol)
    scores = pl.DataFrame(
        {
            kind: scorer.score(CONTRASTS["source"], CONTRASTS[kind])["j"]
            for kind in ("minimal", "free", *FAULTS)
        }
    )
    kept = scores.select(pl.all().mean() / pl.col("minimal").mean())
    beaten = scores.select(
        *((pl.col("free") > pl.col(kind)).mean().alias(kind) for kind in scores.columns)
    )
    return pl.concat([kept, beaten]).with_columns(figure=pl.Series(["kept", "beaten by free"]))


def reasons(protocol):
    """How often a reason is given where one is due, and how often it then hits the right words."""
    scorer, lines = Scorer(protocol), []

    def tally(name, given, right):
        hits = [hit for words, hit in zip(given, right, strict=True) if words]
        lines.append((name, len(given), len(hits) / len(given), sum(hits) / max(1, len(hits))))

    def toxic(name, texts, wanted):
        given = scorer.explain(texts, texts)["toxic_words"].to_list()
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


def stress(protocol):
    """`detoxeval stress` on the held-out rewrites."""
    held_out = rewrites(DATA, held_out=True)
    rows = rows_of(*held_out["toxic_sentence", "neutral_sentence", "lang"])
    test = StressTest(session_of(protocol), rows, size=100, seed=0, with_references=False)
    both = test.tricks().join(test.faults(), "lang")
    return both.transpose(include_header=True, column_names="lang")


def ranking(protocol, rows_a_language=60):
    """Spearman between the official ranking of the 2025 runs and ours, on a sample of the rows."""
    session, lines = session_of(protocol), []
    official = read_table(DATA, "pan2025/codalab_scores").unique("run", maintain_order=True)
    files = [DATA / f"pan2025/submissions/{run}.zip" for run in official["run"]]
    rows, systems = session.read(str(DATA / "pan2025/test.tsv"), None, files)
    sample = at_most(rows, rows_a_language, 0)
    scored = session.segments(
        sample, [(run.name, run.outputs.gather(sample["row"])) for run in systems]
    )
    for group, languages in GROUPS_2025.items():
        ours = [run.filter(pl.col("lang").is_in(languages))["j"].mean() for run in scored]
        lines.append((group, spearman(ours, official[group])))
    return pl.DataFrame(lines, ["average", "spearman"], orient="row")


def main(protocol, *names):
    parts = {part.__name__: part for part in (transfer, contrasts, reasons, stress, ranking)}
    with pl.Config(
        tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=60, float_precision=3
    ):
        for name in names or parts:
            print(f"{name}: {parts[name].__doc__}\n{parts[name](protocol)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
