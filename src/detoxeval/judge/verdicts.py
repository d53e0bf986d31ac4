"""Which rows a judge sees, what it is asked about them, and what its answers score."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from detoxeval.cache.store import ModelCache, input_key
from detoxeval.core.signatures import signature
from detoxeval.ingest.testsets import scored_rows
from detoxeval.judge.config import Judge
from detoxeval.judge.questions import QUESTIONS, STATES, Question
from detoxeval.models.base import Input
from detoxeval.protocols.base import Aspect

TOO_LONG = "too_long"
FAILURES = (*STATES, TOO_LONG)
REPLACED: tuple[Aspect, ...] = ("content", "toxicity")
"""The aspects that a judge's leaderboard replaces. As in the 2025 overview, fluency is kept."""


@dataclass(frozen=True)
class Verdicts:
    """A judge's score and state for each row.

    Where the judge gave no answer, the score is NaN and the state says why.
    """

    scores: NDArray[np.float64]
    states: NDArray[np.str_]


def sample_rows(test_rows: pl.DataFrame, size: int | str, seed: int) -> list[int]:
    """The numbers of the test rows that judges see: `size` in each language, or all.

    They are drawn by a hash of each source, so that a larger sample keeps the rows already judged.
    `test_rows` are all of the file's, so that no correction or exclusion draws another row.
    """
    test_rows = test_rows.with_columns(
        pl.col("earlier").list.first().fill_null(pl.col("source")).alias("source")
    )
    if isinstance(size, str):
        return scored_rows(test_rows)["row"].to_list()
    lots = pl.Series([signature(seed, source) for source in test_rows["source"]])
    drawn = test_rows.with_columns(lot=lots).sort("lot", "row").group_by("lang").head(size)
    return sorted(scored_rows(drawn)["row"])


def judge_inputs(judge: Judge, question: str, rows: pl.DataFrame) -> set[Input]:
    """The inputs that a question needs for `rows`, which have `source`, `output` and `status`."""
    asked = rows.filter(_is_asked(judge))
    return {texts for columns in _reads(judge, question) for texts in asked.select(columns).rows()}


def judge_rows(judge: Judge, rows: pl.DataFrame, caches: Mapping[str, ModelCache]) -> pl.DataFrame:
    """For each question a column of scores, and `<question>_state`, which is null if not asked.

    No answer scores 0. Refusals fall on the most toxic outputs, so anything more would reward them.
    """
    has_output = (rows["status"] == "ok").to_numpy()
    asked = rows.select(_is_asked(judge)).to_series().to_numpy()
    columns = {}
    for question, cache in caches.items():
        scores = np.zeros(rows.height)
        states = np.full(rows.height, None, object)
        states[has_output] = TOO_LONG
        if asked.any():
            readings = [
                look_up(judge, QUESTIONS[question], cache, rows.filter(asked).select(texts).rows())
                for texts in _reads(judge, question)
            ]
            scores[asked] = _score(question, [verdicts.scores for verdicts in readings])
            first, last = readings[0].states, readings[-1].states
            states[asked] = np.where(first == "ok", last, first)
        columns[question] = pl.Series(scores)
        columns[f"{question}_state"] = pl.Series(states.tolist(), dtype=pl.String)
    return pl.DataFrame(columns)


def _reads(judge: Judge, question: str) -> list[tuple[str, ...]]:
    """The columns of text that the judge is shown, for each time that it is asked about a row."""
    if question == "fluency":
        return [("output",), ("source",)]
    swapped = [("output", "source")] if question == "toxicity" and judge.both_orders else []
    return [("source", "output"), *swapped]


def _score(question: str, readings: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """Each row's score on a question, from the scores of each of its `_reads`."""
    if question == "fluency":
        output, source = readings
        # An unrated source counts as fully fluent, which is the hardest to be no worse than.
        return (output >= np.nan_to_num(source, nan=1.0)).astype(np.float64)
    orders = [readings[0], *(1 - swapped for swapped in readings[1:])]
    return np.asarray(np.nan_to_num(np.mean(orders, 0)))


def _is_asked(judge: Judge) -> pl.Expr:
    """Whether a row has an output, and no text that is too long to show to the judge.

    Such a text is not cut, since a system could then hide an insult at its end.
    """
    longest = pl.max_horizontal(pl.col("source", "output").str.len_chars())
    return (pl.col("status") == "ok") & (longest <= judge.text_characters)


def look_up(judge: Judge, question: Question, cache: ModelCache, inputs: list[Input]) -> Verdicts:
    """The judge's verdict on each input, from the values in its cache."""
    worth = np.array(list(question.scores.values()))
    chances, flags = np.split(cache.read([input_key(texts) for texts in inputs]), [len(worth)], 1)
    soft = judge.soft and question.name != "fluency"
    scores = chances @ worth if soft else worth[chances.argmax(1)]
    states = np.where(flags.any(1), np.array(STATES)[flags.argmax(1)], "ok")
    return Verdicts(np.where(states == "ok", scores, np.nan), states)
