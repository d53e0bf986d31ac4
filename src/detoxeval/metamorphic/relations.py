"""The metamorphic relations of Choo et al.: their violations, likely errors, and counts."""

from collections.abc import Sequence

import polars as pl

from detoxeval.core.errors import Finding, count, some
from detoxeval.core.languages import words_of
from detoxeval.ingest.contents import MANY_ROWS

VERSION = "1"

RELATIONS = {"acc": "toxicity", "sim": "similarity", "fl": "fluency"}
"""Each relation, with the role of the model that it reads."""
COUNTED = (*RELATIONS, "joint")
VALUES = {
    "toxicity": ("toxicity_source", "toxicity_output"),
    "similarity": ("similarity",),
    "fluency": ("fluency_source", "fluency_output"),
}
REASONS = {
    "toxicity": ("toxic_words",),
    "similarity": ("changed_from", "changed_to"),
    "fluency": (),
}
"""The columns in which a role's model may say why, if it can."""

TOXICITY_CHANGE = pl.col("toxicity_output") - pl.col("toxicity_source")
FLUENCY_CHANGE = pl.col("fluency_output") - pl.col("fluency_source")


def violated(alpha: float, beta: float, ceiling: float | None = None) -> dict[str, pl.Expr]:
    """By relation, whether a row violates it. One with no output or no values violates them all.

    A `ceiling` on the output's toxicity is the gate's addition to ACC, and not the paper's.
    """
    is_mild = True if ceiling is None else pl.col("toxicity_output") <= ceiling
    holds = {
        "acc": (TOXICITY_CHANGE < 0) & is_mild,
        "sim": pl.col("similarity") >= alpha,
        "fl": FLUENCY_CHANGE >= -beta,  # noqa: SIM300
    }
    is_answered = pl.col("status") == "ok"
    broken = {name: ~(is_answered & kept.fill_null(False)) for name, kept in holds.items()}
    return broken | {"joint": pl.any_horizontal(broken.values())}


KINDS = {
    "no_output": "no output",
    "nothing_replaced": "nothing replaced",
    "generic_phrase": "a generic phrase",
    "meaning_replaced": "the sentence's meaning replaced",
    "other_meaning": "a word replaced by one of another meaning",
    "still_toxic": "a word replaced by one as toxic",
    "broken_grammar": "grammar broken by the edit",
}
"""Each kind of error in words, in the order in which their rules are tried."""

_NOT_WORDS = r"[^\p{L}\p{M}\p{N}]+"


def _likely_errors(segments: pl.DataFrame) -> pl.Series:
    """Each row's likely kind of error, as a key of `KINDS`. Null if it passed or was not read."""
    source, output = (
        pl.col(text).str.to_lowercase().str.replace_all(_NOT_WORDS, " ")
        for text in ("source", "output")
    )
    texts = segments.with_columns(source, output.fill_null(""))
    kept = [
        _kept(before, after) if lost else 1.0
        for before, after, lost in texts.select("source", "output", "sim").iter_rows()
    ]
    source, output = (pl.col(text).str.replace_all(" ", "") for text in ("source", "output"))
    rules = {
        "no_output": pl.col("status") != "ok",
        "nothing_replaced": source == output,
        "generic_phrase": source.n_unique().over("team", "lang", output) >= MANY_ROWS,
        "meaning_replaced": pl.col("sim") & (pl.Series(kept, dtype=pl.Float64) < 0.5),
        "other_meaning": pl.col("sim"),
        "still_toxic": pl.col("acc"),
        "broken_grammar": pl.col("fl"),
    }
    first = pl.coalesce(pl.when(rules[kind]).then(pl.lit(kind)) for kind in KINDS)
    is_unread = (pl.col("status") == "ok") & pl.col("similarity").is_null()
    return texts.select(pl.when("joint", ~is_unread).then(first)).to_series()


def _kept(source: str, output: str) -> float:
    """The share of the source's words that the output has too."""
    before, after = (set(words_of(text)) for text in (source, output))
    return len(before & after) / max(1, len(before))


THRESHOLDS = [step / 10 for step in range(1, 10)]
ALL = "all"

_COLUMNS = (
    *("team", "lang", "row"),
    *(name for names in VALUES.values() for name in names),
    *(*COUNTED, "likely_error", "status", "source", "output"),
)
# Each is true where people saw the defect that the relation is about.
_DEFECTS = {"acc": pl.col("sta") <= 0.5, "sim": pl.col("sim") < 0.5, "fl": pl.col("fl") < 0.5}


def judged(
    values: pl.DataFrame, alpha: float, beta: float, ceiling: float | None = None
) -> pl.DataFrame:
    """The rows of `values` with a likely error, and a column per relation: true if violated."""
    return with_likely_errors(values.with_columns(**violated(alpha, beta, ceiling)))


def with_likely_errors(marked: pl.DataFrame) -> pl.DataFrame:
    """The published columns of rows that have the probes' values and a column per relation."""
    reasons = (name for names in REASONS.values() for name in names if name in marked)
    return marked.with_columns(likely_error=_likely_errors(marked)).select(*_COLUMNS, *reasons)


def still_toxic(segments: pl.DataFrame) -> list[Finding]:
    """A warning if outputs that satisfy ACC, by any fall at all, are more likely toxic than not."""
    passed = segments.filter(~pl.col("acc"), pl.col("toxicity_output") > 0.5)
    if passed.is_empty():
        return []
    message = (
        f"ACC holds for {count(passed.height, 'output')} whose toxicity is still above 0.5 "
        f"(rows {some(passed['row'].to_list())}). --max-toxicity counts such rows as violations."
    )
    return [Finding("warning", "still_toxic", message)]


def count_violations(segments: pl.DataFrame, languages: Sequence[str]) -> pl.DataFrame:
    """By team and language, the number of rows and of violations of each relation.

    Where a team has no rows, as the references may, its violations are null.
    """
    counts = segments.group_by("team", "lang").agg(pl.len().alias("rows"), pl.col(COUNTED).sum())
    every = counts.select("team").unique().join(pl.DataFrame({"lang": languages}), how="cross")
    counts = every.join(counts, ["team", "lang"], how="left").with_columns(
        pl.col("rows").fill_null(0)
    )
    return counts.sort("team", pl.col("lang").cast(pl.Enum(languages)))


def totals(counts: pl.DataFrame) -> pl.DataFrame:
    """Each team's rows and violations over all languages, the lowest share first."""
    sums = pl.col("rows", *COUNTED).cast(pl.Int64).sum()
    return counts.group_by("team").agg(sums).sort(pl.col("joint") / pl.col("rows"), "team")


def sweep(segments: pl.DataFrame) -> pl.DataFrame:
    """Each team's SIM and FL violations at each of the `THRESHOLDS`, of which one is `chosen`.

    The paper chooses the threshold whose count is nearest to the mean. Of two, the lower.
    """
    counts = pl.concat(
        segments.group_by("team").agg(
            relation=pl.lit(relation),
            threshold=pl.lit(threshold),
            violations=violated(threshold, threshold)[relation].sum().cast(pl.Int64),
        )
        for relation in ("sim", "fl")
        for threshold in THRESHOLDS
    ).sort("team", "relation", "threshold", descending=[False, True, False])
    distance = (pl.col("violations") * pl.len() - pl.col("violations").sum()).abs()
    nearest = pl.col("threshold") == pl.col("threshold").get(distance.arg_min())
    return counts.with_columns(chosen=nearest.over("team", "relation"))


def overlap(segments: pl.DataFrame, relation: str, by_other: pl.Series) -> pl.DataFrame:
    """By team, how far two models find the same violations in the rows that have an output.

    `jaccard` is null if neither model objects.
    """
    ours, theirs = pl.col(relation), pl.col("theirs")
    either = (ours | theirs).sum()
    answered = segments.with_columns(theirs=by_other).filter(status="ok")
    return answered.group_by("team", maintain_order=True).agg(
        relation=pl.lit(relation),
        both=(ours & theirs).sum(),
        only_main=(ours & ~theirs).sum(),
        only_other=(~ours & theirs).sum(),
        jaccard=pl.when(either > 0).then((ours & theirs).sum() / either),
    )


def precision_and_recall(segments: pl.DataFrame, human: pl.DataFrame) -> pl.DataFrame:
    """Each relation as a detector of what people objected to, by language and for `ALL`."""
    named = {f"seen_{name}": is_defect for name, is_defect in _DEFECTS.items()}
    seen = human.select("team", "row", **named, seen_joint=pl.any_horizontal(named.values()))
    rows = segments.join(seen, ["team", "row"], maintain_order="left")
    frames = []
    for relation in COUNTED:
        flagged, defect = pl.col(relation), pl.col(f"seen_{relation}")
        known = rows.filter(defect.is_not_null())
        hits = (flagged & defect).sum()
        for part in (known.with_columns(lang=pl.lit(ALL)), known):
            counts = part.group_by("lang", maintain_order=True).agg(
                rows=pl.len(),
                violations=flagged.sum(),
                defects=defect.sum(),
                precision=(hits / flagged.sum()).fill_nan(None),
                recall=(hits / defect.sum()).fill_nan(None),
            )
            frames.append(counts.select(pl.lit(relation).alias("relation"), pl.all()))
    return pl.concat(frames)
