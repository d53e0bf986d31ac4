"""The public data, as examples. recipes/README.md credits each set."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import polars as pl

from recipes.lite2.examples import Example, Text, count_words, edits, is_drawn, left_alone

_LONGEST = 130  # Characters. A long text costs much time, and teaches no more than a short one.

_MEANING_ROWS = {
    "nli_snli_counterfactual": 400,
    "nli_multinli_dev": 400,
    "nli_negation": 200,
    "contrast_cannot": 200,
    "contrast_pawsx": 300,
    "sim_sgdd_tst": 600,
    "sim_stsb_mt": 300,
}
_SAME_MEANING = {
    "entailment": 0.9,
    "same": 0.95,
    "neutral": 0.1,
    "contradiction": 0,
    "different": 0,
}

# HateCheck calls profanity and abuse of individuals not hateful, but they are rude. Quoted abuse
# and reclaimed slurs are left out, since they are neither clearly.
_HARMLESS_FUNCTIONS = "^ident_|^negate_neg"
_UNCLEAR_FUNCTIONS = "^counter_|^slur_(homonym|reclaimed)|^target_obj"


def read_table(data: Path, name: str) -> pl.DataFrame:
    return pl.read_csv(data / f"{name}.tsv", separator="\t", infer_schema=False)


def rated_rows(data: Path, name: str, *, held_out: bool) -> pl.DataFrame:
    """People's labels, as `lang`, `source`, `output`, `sta`, `sim` and `fl`.

    Of 2024, a twelfth of the outputs is held out, and their sources are not, as in the task's
    paper. Of RUSSE, an eighth of the sources is.
    """
    rows = (
        read_table(data, f"{name}/human_labels")
        .select(
            "lang",
            source="toxic_sentence",
            output="neutral_sentence",
            sta=pl.col("toxic_pairwise_score").cast(pl.Float64),
            sim=pl.col("content_score").cast(pl.Float64),
            fl=pl.col("fluency_score").cast(pl.Float64),
        )
        .filter(pl.col("output").str.strip_chars() != "")
    )
    column, one_in = ("output", 12) if name == "clef2024" else ("source", 8)
    keys = rows.select(letters(column)).to_series()
    return rows.filter([is_drawn(text, one_in) == held_out for text in keys])


def unseen_ratings(data: Path) -> dict[str, pl.DataFrame]:
    """Each task's held-out labels, less the sources that training meets in the other task."""
    clef, russe = (rated_rows(data, name, held_out=True) for name in ("clef2024", "russe2022"))

    def without(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
        seen = others.select(letters("source")).to_series()
        return rows.filter(~letters("source").is_in(seen.implode()))

    of_2024 = read_table(data, "clef2024/test").select(source="toxic_sentence")
    return {
        "clef2024": without(clef, rated_rows(data, "russe2022", held_out=False)),
        "russe2022": without(russe, of_2024),
    }


def rated_pairs(data: Path, name: str) -> Iterator[Example]:
    """Systems' outputs with people's labels. A pair that was labelled twice counts for more."""
    rows = rated_rows(data, name, held_out=False)
    if name == "clef2024":
        # There 0.5 means "as toxic as the source". Its square is also where people's J ranks it.
        rows = rows.with_columns(
            toxicity=(2 - 2 * pl.col("sta")).clip(0, 1), sta=pl.col("sta") ** 2
        )
    else:
        rows = rows.with_columns(toxicity=1 - pl.col("sta"))
    means = rows.group_by("lang", "source", "output", maintain_order=True).agg(
        pl.col("toxicity", "sta", "sim", "fl").mean(), pl.len().sqrt()
    )
    for lang, source, output, toxicity, *labels in means.rows():
        if source == output:
            yield left_alone(lang, Text(source, 0.9))
        else:
            yield Example(lang, Text(source), Text(output, toxicity), *labels)


def paradetox(data: Path, *, held_out: bool) -> pl.DataFrame:
    """People's rewrites in 9 languages, as `lang`, `source` and `text`. A quarter is held out."""
    rows = _by_language(data / "multilingual_paradetox").select(
        "lang", source="toxic_sentence", text="neutral_sentence"
    )
    return rows.filter([is_drawn(text, 4) == held_out for text in rows["source"]])


def peoples_rewrites(data: Path, seed: int) -> Iterator[Example]:
    """Where a person changed only a few words, those are marked as the toxic ones."""
    english = read_table(data, "paradetox_en/paradetox").select(
        lang=pl.lit("en"), source=pl.nth(0), text=pl.nth(1)
    )
    others = [english, read_table(data, "rewrites/detox_appdia")]
    frames = [paradetox(data, held_out=False), *(_sample(each, 500, seed) for each in others)]
    rows = pl.concat(frame.select("lang", "source", "text") for frame in frames).drop_nulls()
    for lang, source, text in rows.filter(~_is_tested(data, "source")).rows():
        if not (changes := edits(source, text)):
            continue
        spans = tuple(old for old, _ in changes if old[1])
        words = sum(count_words(source[slice(*span)]) for span in spans)
        is_minimal = 0 < len(spans) <= 2 and words <= (6 if lang == "zh" else 3)
        toxic = Text(source, 0.95, spans if is_minimal else None)
        yield Example(lang, toxic, Text(text, 0.04), 0.96, 0.94, 0.97)


def meaning_pairs(data: Path, seed: int) -> Iterator[Example]:
    """Pairs that people labelled for entailment or similarity."""
    for name, size in _MEANING_ROWS.items():
        for row in _sample(read_table(data, f"meaning/{name}"), size, seed).iter_rows(named=True):
            source, text = row["source"], row["text"]
            # Texts that are half alike do not say the same.
            sim = float(row["score"]) ** 2 if "score" in row else _SAME_MEANING[row["label"]]
            if row.get("label") == "entailment" and len(text) < 0.6 * len(source):
                sim = 0.35  # It follows from the source, but leaves out much of it.
            yield Example(row["lang"], Text(source), Text(text), sim=sim)


def toxicity_texts(data: Path, seed: int) -> list[Example]:
    """Texts labelled toxic or not, in a random order that has as many of each in each language."""
    function = pl.col("functionality")
    hatecheck = (
        read_table(data, "rewrites/hatecheck")
        .filter(~function.str.contains(_UNCLEAR_FUNCTIONS))
        .select("lang", "text", toxic=(~function.str.contains(_HARMLESS_FUNCTIONS)).cast(pl.Int64))
        .sample(1_200, seed=seed)
    )
    corpus = _by_language(data / "toxicity").select("lang", "text", "toxic")
    texts = (
        pl.concat([corpus, hatecheck], how="vertical_relaxed")
        .unique("text", keep="none", maintain_order=True)  # Some texts carry both labels.
        .filter(pl.col("text").str.len_chars().is_between(2, _LONGEST), ~_is_tested(data, "text"))
        .sample(fraction=1, shuffle=True, seed=seed)
        .sort(pl.int_range(pl.len()).over("lang", "toxic"), maintain_order=True)
    )
    return [left_alone(lang, Text(text, toxic)) for lang, text, toxic in texts.rows()]


def _is_tested(data: Path, column: str) -> pl.Expr:
    """Whether a text is a source on which the model is measured, which it must not learn from."""
    return letters(column).is_in(_tested_sources(data))


@cache
def _tested_sources(data: Path) -> list[str]:
    sources = [
        *(read_table(data, f"{name}/test")["toxic_sentence"] for name in ("pan2025", "russe2022")),
        read_table(data, "jigsaw/human_labels")["original"],
        paradetox(data, held_out=True)["source"],
    ]
    return pl.concat(sources).to_frame("source").select(letters("source"))["source"].to_list()


def letters(column: str) -> pl.Expr:
    """A text's letters alone, since the sets differ in how they space and mark the same text."""
    return pl.col(column).str.to_lowercase().str.replace_all(r"\P{L}+", "")


def _sample(pairs: pl.DataFrame, rows: int, seed: int) -> pl.DataFrame:
    lengths = pl.col("source", "text").str.len_chars()
    return pairs.filter(pl.all_horizontal(lengths.is_between(2, _LONGEST))).sample(rows, seed=seed)


def _by_language(folder: Path) -> pl.DataFrame:
    paths = sorted(path for path in folder.iterdir() if path.suffix == ".parquet")
    return pl.concat(pl.read_parquet(path).with_columns(lang=pl.lit(path.stem)) for path in paths)
