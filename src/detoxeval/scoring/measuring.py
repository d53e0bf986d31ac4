"""From rows of texts to what a model is asked, to named values, to a metric's scores."""

from itertools import compress

import numpy as np
import polars as pl

from detoxeval.cache.store import ModelCache, Values, input_key
from detoxeval.core.errors import DetoxevalError, ModelError
from detoxeval.core.languages import INVISIBLE
from detoxeval.models.base import Input
from detoxeval.models.resolved import ResolvedModel
from detoxeval.protocols.base import REASONS, Measure, Metric, Observations

STATUS = (
    pl.when(pl.col("output").is_null())
    .then(pl.lit("missing"))
    .when(pl.col("output").str.contains(INVISIBLE))
    .then(pl.lit("empty"))
    .otherwise(pl.lit("ok"))
    .alias("status")
)

_SCORED = pl.col("status") == "ok"


def lines_of(rows: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    """One line for each reference of each row, or one with a null `reference` if it has none."""
    rows = rows.with_columns(STATUS)
    if measure.strips:
        rows = rows.with_columns(pl.col("output").str.strip_chars())
    if measure.whole_rows:
        output = pl.when(_SCORED).then("output").otherwise(pl.lit(""))
        return rows.with_columns(output=output, reference=pl.col("references").list.first())
    return rows.explode("references", empty_as_null=True).rename({"references": "reference"})


def model_inputs(measure: Measure, lines: pl.DataFrame) -> set[Input]:
    """The distinct inputs that `measure` needs. Empty and missing outputs need none."""
    scored = lines.filter(_SCORED)
    return {
        texts
        for columns in measure.reads.values()
        for texts in scored.select(columns).unique().iter_rows()
        if texts[0] is not None
    }


def measure_lines(
    measure: Measure, lines: pl.DataFrame, model: ResolvedModel | None, cache: ModelCache | None
) -> pl.DataFrame:
    """`lines` with the measure's columns, which are null where there was nothing to measure.

    `cache` holds the values of the measure's `model`. `truncated` says whether an input that holds
    the output reached the model's limit.
    """
    lines = lines.with_columns(truncated=_truncated(measure, lines, cache))
    scored = lines.with_row_index("line").filter(_SCORED | measure.whole_rows)
    if scored.is_empty():
        return lines
    values = _look_up(measure, scored, cache) if cache else {}
    columns = _columns(measure, Observations(scored, values, model.spec if model else None))
    # NaN stands for an absent reference. Anywhere else it must not pass for one.
    numbers = columns.to_numpy()
    unasked = any(texts[0] == "reference" for texts in measure.reads.values())
    excused = np.isnan(numbers) & unasked & scored["reference"].is_null().to_numpy()[:, None]
    if not (np.isfinite(numbers) | excused).all():
        raise ModelError(f"The measure '{measure.name}' gives no number for some texts.")
    measured = columns.fill_nan(None).with_columns(scored["line"])
    numbered = lines.with_row_index("line")
    return numbered.join(measured, on="line", how="left", maintain_order="left").drop("line")


def score_metric(metric: Metric, measured: pl.DataFrame) -> pl.DataFrame:
    """`row`, `status`, the metric's best over references, `truncated`, counts and reasons."""
    worst = pl.lit(metric.worst, pl.Float64)
    formula = metric.formula if (measured["status"] == "ok").any() else worst
    score = pl.when(_SCORED).then(formula).otherwise(worst).cast(pl.Float64).alias(metric.name)
    reasons = [REASONS] if metric.measure.reasons else []
    try:
        lines = measured.select("row", "status", score, "truncated", *metric.counts, *reasons)
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise ModelError(f"The formula of '{metric.name}' failed: {cause}") from error
    if not lines[metric.name].is_finite().fill_null(False).all():
        raise ModelError(f"The formula of '{metric.name}' gives no number for some texts.")
    scores = pl.col(metric.name)
    best = scores.max() if metric.higher_is_better else scores.min()
    counts = (pl.col(name).first().cast(pl.Int32) for name in metric.counts)
    by_row = lines.group_by("row", "status", maintain_order=True)
    return by_row.agg(best, pl.col("truncated").any(), *counts, pl.col(reasons).first())


def reasons_for(measure: Measure, measured: pl.DataFrame) -> pl.DataFrame:
    """The measure's reasons for each line that `measure_lines` gave."""
    # Where no line has an output, the measure's columns are not there.
    needed = {name for formula in measure.reasons.values() for name in formula.meta.root_names()}
    absent = dict.fromkeys(needed - set(measured.columns), pl.lit(None, pl.Float64))
    return measured.with_columns(**absent).select(**measure.reasons)


def as_json(reasons: pl.DataFrame) -> pl.Series:
    """Columns of reasons as the one column `REASONS`, which a partition's checksum can cover."""
    is_given = (
        pl.col(name).list.len() > 0 if isinstance(kind, pl.List) else pl.col(name).is_not_null()
        for name, kind in reasons.schema.items()
    )
    encoded = pl.when(pl.any_horizontal(is_given)).then(pl.struct(pl.all()).struct.json_encode())
    return reasons.select(encoded.alias(REASONS)).to_series()


def _columns(measure: Measure, observed: Observations) -> pl.DataFrame:
    """The measure's columns. It may be another package's, so nothing about it is trusted."""
    try:
        columns = {
            name: np.asarray(numbers, np.float64)
            for name, numbers in measure.columns(observed).items()
        }
    except DetoxevalError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise ModelError(f"The measure '{measure.name}' failed: {cause}") from error
    if not columns or any(column.shape != (observed.lines.height,) for column in columns.values()):
        raise ModelError(f"The measure '{measure.name}' must give one number for each line.")
    if taken := set(columns) & set(observed.lines.columns):
        raise ModelError(f"The measure '{measure.name}' cannot name a column '{min(taken)}'.")
    return pl.DataFrame(columns)


def _truncated(measure: Measure, lines: pl.DataFrame, cache: ModelCache | None) -> pl.Expr:
    """Whether each line's input that holds the output reached the model's limit of tokens."""
    cut = cache.truncated() if cache else set()
    columns = next((names for names in measure.reads.values() if "output" in names), None)
    if not (cut and columns):
        return pl.lit(False)
    reached = [input_key(texts) in cut for texts in lines.select(columns).iter_rows()]
    return _SCORED & pl.Series(reached, dtype=pl.Boolean)


def _look_up(measure: Measure, lines: pl.DataFrame, cache: ModelCache) -> dict[str, Values]:
    """For each of the measure's `reads`, a cached row per line. NaN where there is no text."""
    asked = {name: lines.select(columns).rows() for name, columns in measure.reads.items()}
    is_scored = lines.select(_SCORED).to_series().to_list()
    needed = (texts for rows in asked.values() for texts in compress(rows, is_scored))
    inputs = [texts for texts in dict.fromkeys(needed) if texts[0] is not None]
    cached = cache.read([input_key(texts) for texts in inputs])
    table = np.vstack([cached, np.full((1, cached.shape[1]), np.nan, np.float32)])
    positions = {texts: position for position, texts in enumerate(inputs)}
    return {
        name: table[[positions.get(texts, -1) for texts in rows]] for name, rows in asked.items()
    }
