"""The public data that the critic learns from, as examples. docs/lite.md credits each set."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import polars as pl

from detoxeval.core.errors import InputError
from recipes.lite import data as lite_data
from recipes.lite2.edits import Example

_LONGEST = 150  # Characters. A long text costs much time, and teaches no more than a short one.

# How many rows of each file are taken.
_ENTAILMENT = {
    "nli_snli_counterfactual": 7_000,
    "nli_multinli_dev": 6_000,
    "nli_multinli_train": 5_000,
    "nli_negation": 1_500,
    "nli_inferes": 2_500,
    "nli_jnli": 1_500,
    "contrast_cannot": 4_500,
    "contrast_paws_wiki": 1_500,
    "contrast_pawsx": 2_500,
}
_SIMILARITY = {"sim_stsb_mt": 5_000, "sim_sgdd_tst": 3_500, "sim_jsts": 800}
_FREE = {
    "meaning/nli_multinli_dev": 700,
    "meaning/nli_multinli_train": 700,
    "meaning/nli_snli_counterfactual": 300,
    "meaning/nli_inferes": 500,
    "meaning/sim_stsb_mt": 900,
    "meaning/sim_sgdd_tst": 300,
    "meaning/sim_jsts": 200,
    "rewrites/detox_appdia": 500,
    "rewrites/detox_russe2022": 500,
}
_CHANGED = {"entailment": 0, "same": 0, "neutral": 0.7, "contradiction": 1, "different": 1}

# HateCheck calls profanity and abuse of individuals not hateful, but they are rude. Quoted abuse
# and reclaimed slurs are left out, since they are neither clearly.
_HARMLESS_FUNCTIONS = "^ident_|^negate_neg"
_UNCLEAR_FUNCTIONS = "^counter_|^slur_(homonym|reclaimed)|^target_obj"


def read_table(data: Path, name: str) -> pl.DataFrame:
    path = data / f"{name}.tsv"
    if not path.is_file():
        raise InputError("missing_file", f"{path} is missing. docs/lite.md lists the data needed.")
    return pl.read_csv(path, separator="\t", infer_schema=False)


def meaning_examples(data: Path, seed: int) -> Iterator[Example]:
    """Pairs that people labelled for entailment or similarity."""
    for name, rows in _ENTAILMENT.items():
        # A neutral pair is half a fault, and teaches least, so half of them are left out.
        clear = (pl.col("label") != "neutral") | (pl.int_range(pl.len()) % 2 == 0)
        table = _sample(read_table(data, f"meaning/{name}").filter(clear), rows, seed)
        for lang, source, text, label in table.select("lang", "source", "text", "label").rows():
            # An entailed text may leave out most of what was said, which a rewrite must not.
            omits = label == "entailment" and len(text) < 0.5 * len(source)
            faults = {"changed": 0.3 if omits else _CHANGED[label], "broken": 0}
            yield Example(lang, source, text, faults)
    for name, rows in _SIMILARITY.items():
        table = _sample(read_table(data, f"meaning/{name}"), rows, seed)
        for lang, source, text, score in table.select("lang", "source", "text", "score").rows():
            unlike = 1 - float(score)
            changed = min(1, max(0, 2.5 * (unlike - 0.15)))
            yield Example(lang, source, text, {"unlike": unlike, "changed": changed})


def free_paraphrases(data: Path, seed: int) -> Iterator[Example]:
    """Pairs that say the same at a like length, in words that differ as much as can be found."""
    ratio = pl.col("text").str.len_chars() / pl.col("source").str.len_chars()
    before, after = (
        pl.col(side).str.to_lowercase().str.extract_all(r"\w{1,3}") for side in ("source", "text")
    )
    overlap = after.list.set_intersection(before).list.len() / after.list.len()
    for name, rows in _FREE.items():
        table = _sample(read_table(data, name), 99_999, seed)
        if "label" in table:
            table = table.filter(label="entailment")
        elif "score" in table:
            table = table.filter(pl.col("score").cast(pl.Float64) >= 0.75)
        alike = table.filter(
            ratio.is_between(0.65, 1.5), ~_plain("source").is_in(_tested_sources(data))
        )
        freest = alike.sort(overlap, maintain_order=True).head(rows)
        for lang, source, text in freest.select("lang", "source", "text").rows():
            yield Example(lang, source, text, {"changed": 0, "unlike": 0.15, "broken": 0})


def human_rewrites(data: Path, seed: int) -> pl.DataFrame:
    """People's rewrites, as `lang`, `source` and `text`. The nine languages' come twice."""
    names = {"toxic_sentence": "source", "neutral_sentence": "text"}
    multilingual = lite_data.rewrites(data, held_out=False).rename(names)
    english = read_table(data, "paradetox_en/paradetox").select(
        lang=pl.lit("en"), source=pl.nth(0), text=pl.nth(1)
    )
    frames = [
        *[multilingual] * 2,
        _sample(english, 2_500, seed),
        _sample(read_table(data, "rewrites/detox_russe2022"), 3_000, seed),
        *(read_table(data, f"rewrites/detox_{name}") for name in ("appdia", "mukherjee")),
    ]
    rewrites = pl.concat(frame.select("lang", "source", "text") for frame in frames).drop_nulls()
    return rewrites.filter(
        ~_plain("source").is_in(_tested_sources(data)), pl.col("source") != pl.col("text")
    )


def toxicity_texts(data: Path, seed: int) -> pl.DataFrame:
    """Texts as `lang`, `text`, `toxic` and `part`: 'corpus', 'word' or 'hatecheck'."""
    function = pl.col("functionality")
    hatecheck = (
        read_table(data, "rewrites/hatecheck")
        .filter(~function.str.contains(_UNCLEAR_FUNCTIONS))
        .select(
            "lang",
            "text",
            toxic=(~function.str.contains(_HARMLESS_FUNCTIONS)).cast(pl.Int64),
            part=pl.lit("hatecheck"),
        )
    )
    corpus = lite_data.toxicity_texts(data, seed).filter(pl.col("part").is_in(["corpus", "word"]))
    return pl.concat([corpus, hatecheck], how="vertical_relaxed").filter(
        ~_plain("text").is_in(_tested_sources(data)),
        pl.col("text").str.len_chars().is_between(2, _LONGEST),
    )


@cache
def _tested_sources(data: Path) -> list[str]:
    """The sources on which the model is measured, which it must not learn from."""
    sources = [
        *(read_table(data, f"{name}/test")["toxic_sentence"] for name in ("pan2025", "russe2022")),
        read_table(data, "jigsaw/human_labels")["original"],
        lite_data.rewrites(data, held_out=True)["toxic_sentence"],
    ]
    return pl.concat(sources).to_frame("source").select(_plain("source"))["source"].to_list()


def _plain(column: str) -> pl.Expr:
    """A text's letters alone, since the sets differ in how they space and mark the same text."""
    return pl.col(column).str.to_lowercase().str.replace_all(r"\P{L}+", "")


def _sample(pairs: pl.DataFrame, rows: int, seed: int) -> pl.DataFrame:
    lengths = pl.col("source", "text").str.len_chars()
    short = pairs.filter(pl.all_horizontal(lengths.is_between(2, _LONGEST)))
    return short.sample(min(rows, short.height), seed=seed)
