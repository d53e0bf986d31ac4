"""From the relations' values to violations, thresholds, overlaps and agreement with people."""

from collections.abc import Sequence

import polars as pl

from detoxeval.core.errors import Finding, count, some
from detoxeval.metamorphic.relations import COUNTED, REASONS, VALUES, likely_errors, violated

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
    marked = values.with_columns(**violated(alpha, beta, ceiling))
    reasons = (name for names in REASONS.values() for name in names if name in values)
    return marked.with_columns(likely_error=likely_errors(marked)).select(*_COLUMNS, *reasons)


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
