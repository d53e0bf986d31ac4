"""The labelled texts and pairs that the heads learn from."""

import zlib
from pathlib import Path
from random import Random

import polars as pl

from detoxeval.config.schema import Reading
from detoxeval.core.errors import InputError
from detoxeval.core.languages import pieces_of
from detoxeval.ingest.labels import read_labels
from detoxeval.ingest.testsets import read_test_set
from detoxeval.ingest.uploads import File, read_upload
from detoxeval.protocols.published import METRIC_NAMES
from detoxeval.protocols.spoiling import Rewrite, attacks

# Labels by rule. Where a rule cannot know one, it is null and is not trained on.
_SPOILED = {
    "other_row": (None, 0.0, None),
    "other_language": (None, 0.0, 0.0),
    "shuffled": (None, None, 0.0),
    "first_third": (None, 0.0, None),
    "repeated": (None, None, 0.0),
}
_SHORTEST_SPOILED = 5  # Words. Fewer may survive a shuffle.


def lot(column: str, parts: int) -> pl.Expr:
    """Assign each text to one of `parts`, whatever the seed, so that what is held out stays so."""
    return pl.col(column).map_elements(lambda text: zlib.crc32(text.encode()) % parts, pl.Int64)


def rewrites(data: Path, *, held_out: bool) -> pl.DataFrame:
    """The parallel corpus, as `lang`, `toxic_sentence` and `neutral_sentence`.

    A quarter is held out for the stress test.
    """
    parallel = _by_language(data / "multilingual_paradetox")
    return parallel.filter((lot("toxic_sentence", 4) == 0) == held_out)


def toxicity_texts(data: Path, seed: int) -> pl.DataFrame:
    """The texts that the text heads learn from.

    The columns are `lang`, `text`, `toxic` and `part`: 'test', 'mix', 'corpus', 'rewrite' or
    'word'.
    """
    part = lot("text", 10).replace_strict({0: "test", 1: "mix"}, default="corpus")
    corpus = _by_language(data / "toxicity").select("lang", "text", "toxic", part=part)
    english = read_test_set(
        _files(data / "paradetox_en/paradetox.tsv"), Reading(language="en")
    ).rows.select(
        "lang", toxic_sentence="source", neutral_sentence=pl.col("references").list.first()
    )
    parallel = pl.concat(
        [rewrites(data, held_out=False), english.sample(2_000, seed=seed)], how="diagonal"
    )
    lexicon = _by_language(data / "lexicon")
    # Without harmless words beside the lexicon's, any lone word would look toxic.
    harmless = (
        corpus.filter(toxic=0, part="corpus")
        .select("lang", pl.col("text").str.split(" "))
        .explode("text", empty_as_null=False)
        .unique(maintain_order=True)
        .filter(pl.col("text").str.len_chars().is_between(2, 14))
        .join(lexicon, "text", how="anti", maintain_order="left")
    )
    others = [
        (parallel.rename({"toxic_sentence": "text"}), 1, "rewrite"),
        (parallel.rename({"neutral_sentence": "text"}), 0, "rewrite"),
        (at_most(lexicon, 1_000, seed), 1, "word"),
        (at_most(harmless, 700, seed), 0, "word"),
    ]
    frames = [
        frame.select("lang", "text", toxic=toxic, part=pl.lit(name))
        for frame, toxic, name in others
    ]
    texts = pl.concat([corpus, *frames], how="vertical_relaxed")
    return texts.drop_nulls().unique("text", keep="first", maintain_order=True)


def at_most(frame: pl.DataFrame, rows: int, seed: int) -> pl.DataFrame:
    """A random sample of at most `rows` rows in each language."""
    return frame.filter(pl.int_range(pl.len()).shuffle(seed).over("lang") < rows)


def damaged_texts(texts: pl.DataFrame, seed: int) -> list[tuple[str, str]]:
    """Sound texts, each with a copy that has one slip of the kind that editing leaves."""
    chance = Random(seed)
    short = texts.filter(pl.col("text").str.len_chars().is_between(15, 110), part="corpus")
    written = texts.filter(part="rewrite", toxic=0)
    pairs = []
    sound = pl.concat([at_most(short, 1_200, seed), *[written] * 3])
    for _, in_language in sound.group_by("lang", maintain_order=True):
        pool = [piece for text in in_language["text"] for piece in pieces_of(text)[0]]
        pairs += [(text, _damaged(text, pool, chance)) for text in in_language["text"]]
    return [(text, damaged) for text, damaged in pairs if damaged.split() != text.split()]


def _damaged(text: str, pool: list[str], chance: Random) -> str:
    words, joint = pieces_of(text)
    if len(words) < 4:
        return text
    at, stray = chance.randrange(len(words)), chance.choice(pool)
    before, word, after = words[:at], words[at], words[at + 1 :]
    misspelled = word[: max(1, len(word) - chance.randint(1, 3))] + stray[-chance.randint(1, 2) :]
    moved = before + after
    moved.insert(chance.randrange(len(words)), word)
    slips = [
        (35, before + after[chance.random() < 1 / 3 :]),
        (15, [*before, stray, *after]),
        (12, [*before, misspelled, *after]),
        (10, moved),
        (8, [*before, chance.choice([word, stray]), word, *after]),
        (12, [text[: chance.randrange(len(text) // 3, len(text) - 2)].strip()]),
        (8, chance.sample(words, len(words))),
    ]
    return joint.join(chance.choices([slip for _, slip in slips], [odds for odds, _ in slips])[0])


def human_pairs(data: Path) -> pl.DataFrame:
    """The pairs that people labelled.

    The columns are `origin`, `team`, `lang`, `source`, `output`, `reference` and the three labels.
    """
    frames = []
    for name in ("clef2024", "russe2022"):
        labels = read_labels(_files(data / name / "human_labels.tsv"), Reading(), [])
        rows = read_test_set(_files(data / name / "test.tsv"), Reading()).rows
        references = rows.select("source", reference=pl.col("references").list.first())
        joined = labels.join(
            references.unique("source", keep="first"), "source", "left", maintain_order="left"
        )
        columns = ("team", "lang", "source", "output", "reference", *METRIC_NAMES)
        frames.append(joined.select(*columns, origin=pl.lit(name)))
    return pl.concat(frames).filter(pl.col("output").str.strip_chars() != "")


def spoiled_pairs(human: pl.DataFrame, seed: int) -> pl.DataFrame:
    """For each source, a well-rated output, spoiled in ways that the labelled systems seldom tried.

    They keep its team and its source, so that a split keeps them on its side.
    """
    good = human.filter(pl.col("sta") > 0.6, sim=1, fl=1).sample(
        fraction=1, shuffle=True, seed=seed
    )
    good = good.filter([len(pieces_of(text)[0]) >= _SHORTEST_SPOILED for text in good["output"]])
    good = good.unique("source", keep="first", maintain_order=True)
    good = good.with_columns(origin=pl.lit("spoiled"), reference=pl.lit(None, pl.String))
    rows = [Rewrite(*row) for row in good.select("lang", "source", "output").rows()]
    outputs = attacks(rows, Random(seed))
    return pl.concat(
        good.with_columns(
            pl.Series("output", outputs[name]),
            *(
                pl.lit(label, pl.Float64).alias(metric)
                for metric, label in zip(METRIC_NAMES, labels, strict=True)
            ),
        )
        for name, labels in _SPOILED.items()
    )


def _by_language(folder: Path) -> pl.DataFrame:
    return pl.concat(
        pl.read_parquet(file.data).with_columns(lang=pl.lit(Path(file.name).stem))
        for file in _files(folder)
    )


def _files(path: Path) -> list[File]:
    if not path.exists():
        raise InputError("missing_file", f"{path} is missing. docs/lite.md lists the data needed.")
    return read_upload(path, Reading().limits)
