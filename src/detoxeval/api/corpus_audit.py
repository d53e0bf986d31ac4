"""Audit a corpus's human references: by the relations, by a judge, and against each other."""

import numpy as np
import polars as pl

from detoxeval.api.asking import ask, require_judge
from detoxeval.api.session import Session
from detoxeval.assessments.metamorphic.relations import COUNTED
from detoxeval.core.errors import InputError

_MEANS = ("toxicity_rating", "content_rating", "writers_similarity", "writers_tfidf")


def audit(session: Session, rows: pl.DataFrame, judge: str | None) -> tuple[pl.DataFrame, str]:
    """A line for each reference, and the relations' signature. `writer` counts from 1.

    A writer after the first has the agreement with the first.
    """
    require_judge(session, judge)
    writers = rows.select(pl.col("references").list.len().max()).item()
    if not writers:
        raise InputError("no_rows", "The test set has no references to audit.")
    references = rows["references"].list
    written = {str(at + 1): references.get(at, null_on_oob=True) for at in range(writers)}
    lines, signature = session.apply_relations(rows, written)
    lines = (
        lines.filter(status="ok").drop("status").rename({"team": "writer", "output": "reference"})
    )
    lines = lines.with_columns(pl.col("writer").cast(pl.Int64))
    if judge:
        lines = lines.with_columns(
            ask(session, judge, "toxicity_rating", lines.select("reference")),
            ask(session, judge, "content_rating", lines.select("source", "reference")),
        )
    if writers > 1:
        lines = lines.join(
            _agreement(session, lines), ["writer", "row"], "left", maintain_order="left"
        )
    return lines, signature


def audit_summary(lines: pl.DataFrame, languages: list[str]) -> pl.DataFrame:
    """By language, the number of references, their violations and their mean ratings."""
    means = (pl.col(name).mean() for name in _MEANS if name in lines.columns)
    summary = lines.group_by("lang").agg(
        pl.len().alias("references"), pl.col(COUNTED).sum(), *means
    )
    return summary.sort(pl.col("lang").cast(pl.Enum(languages)))


def _agreement(session: Session, lines: pl.DataFrame) -> pl.DataFrame:
    """How like the first writer's reference each later writer's is, by a model and by TF-IDF."""
    first = lines.filter(writer=1).select("row", source="reference")
    others = lines.filter(pl.col("writer") > 1).select("writer", "row", "lang", output="reference")
    pairs = others.join(first, "row").with_columns(reference=pl.lit(None, pl.String))
    probe = session.probe("similarity")
    return pl.concat(
        in_language.select(
            "writer", "row", writers_similarity="similarity", writers_tfidf=_tfidf(in_language)
        )
        for _, in_language in session.probed({"similarity": probe}, pairs).group_by("lang")
    )


def _tfidf(pairs: pl.DataFrame) -> pl.Series:
    """The cosine over character 3- to 5-grams, weighted within one language."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    counter = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5))
    vectors = counter.fit_transform([*pairs["source"], *pairs["output"]])
    return pl.Series(np.ravel(vectors[: pairs.height].multiply(vectors[pairs.height :]).sum(1)))
