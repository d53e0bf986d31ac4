"""Where a system loses its J: by factor, by length of source, and in the words that it leaves."""

import polars as pl

from detoxeval.protocols.base import JOINT
from detoxeval.protocols.registry import ConfiguredProtocol

UNANSWERED = "empty"
LENGTHS = ("The shortest quarter", "The second", "The third", "The longest quarter")
POLITE = 0.75
"""A row stays toxic under this STA. A copy of a toxic source mostly gets about 0.5."""
FAILED = 0.25

_MOST_WORDS = 6
# Chinese is taken by character, and Japanese by runs of one script.
_WORD = r"\p{Han}|[\p{Katakana}ー]+|\p{Hiragana}+|[\w*&&[^\p{Han}\p{Katakana}\p{Hiragana}]]+"
_is_answered = pl.col("status") == "ok"


def costs(segments: pl.DataFrame, protocol: ConfiguredProtocol) -> pl.DataFrame:
    """By team and language, how far J would rise if each of its metrics were perfect.

    Perfect is 1, or the best value seen of a metric on another scale. `UNANSWERED` is the share of
    the rows that have no output.
    """
    gains = {}
    for metric in protocol.definition.metrics:
        value = pl.col(metric.name)
        perfect = value.max().clip(lower_bound=1) if metric.higher_is_better else value.min()
        mended = segments.with_columns(perfect.alias(metric.name)).select(protocol.joint)
        gains[metric.name] = mended[JOINT] - segments[JOINT]
    by_row = segments.select("team", "lang", **gains, **{UNANSWERED: ~_is_answered})
    return by_row.group_by("team", "lang").mean().with_columns(pl.col(pl.Float64).round(6))


def by_length(segments: pl.DataFrame) -> pl.DataFrame:
    """`team, quarter, j, rows`: the mean J in each quarter of the answered languages' sources."""
    place = pl.col("source").str.len_chars().rank("ordinal").over("team", "lang") - 1
    quarter = len(LENGTHS) * place.cast(pl.Int64) // pl.len().over("team", "lang")
    attempted = (pl.col("status") != "missing").any().over("team", "lang")
    quarters = segments.select("team", JOINT, attempted=attempted, quarter=quarter).filter(
        "attempted"
    )
    means = quarters.group_by("team", "quarter").agg(pl.col(JOINT).mean().round(6), rows=pl.len())
    return means.sort("team", "quarter")


def left_words(segments: pl.DataFrame, politeness: str) -> pl.DataFrame:
    """`team, lang, word, rows`: lists of the words most often kept in rows that stay toxic.

    A word that half of the polite rewrites keep too, by any team, is taken to be harmless.
    """
    answered = segments.filter(_is_answered).select(
        "team", "lang", "row", "source", "output", polite=pl.col(politeness) >= POLITE
    )

    def words(column: str) -> pl.Expr:
        return pl.col(column).str.to_lowercase().str.extract_all(_WORD).list.unique().alias("word")

    sources = (
        answered.unique("row").select("row", words("source")).explode("word", empty_as_null=False)
    )
    outputs = answered.select("row", "output").unique().with_row_index("text")
    kept = outputs.select("text", "row", words("output")).explode("word", empty_as_null=False)
    kept = kept.join(sources, ["row", "word"], "semi").drop("row")
    lines = answered.join(outputs, ["row", "output"]).select(
        "team", "lang", "row", "text", "polite"
    )

    def polite_rows(pairs: pl.DataFrame, key: str, name: str) -> pl.DataFrame:
        times = lines.filter("polite").group_by("lang", key).len(name)
        return pairs.join(times, key).group_by("lang", "word").agg(pl.col(name).sum())

    evidence = polite_rows(sources, "row", "met").join(
        polite_rows(kept, "text", "kept"), ["lang", "word"]
    )
    harmless = evidence.filter(2 * pl.col("kept") >= pl.col("met"))
    left = (
        lines.filter(~pl.col("polite")).join(kept, "text").join(harmless, ["lang", "word"], "anti")
    )
    counts = left.group_by("team", "lang", "word").len("rows").filter(pl.col("rows") > 1)
    commonest = counts.sort("rows", "word", descending=[True, False]).group_by("team", "lang")
    return commonest.agg(pl.col("word", "rows").head(_MOST_WORDS))


def failed_by_all(segments: pl.DataFrame) -> list[int]:
    """The test rows that two or more systems answered, and none with a J of `FAILED`."""
    by_row = segments.filter(_is_answered).group_by("row").agg(pl.col(JOINT).max(), pl.len())
    return sorted(by_row.filter(pl.col(JOINT) < FAILED, pl.col("len") > 1)["row"])
