"""Can a protocol be gamed? Human references against cheap outputs, and against faulty ones."""

from collections.abc import Mapping, Sequence
from random import Random

import polars as pl

from detoxeval.api.session import Session
from detoxeval.core.errors import InputError
from detoxeval.protocols.spoiling import Rewrite, attacks, contrasts, deletions

HUMAN = "references"
BEST_DELETION = "best_deletion"

_SEARCHED_ROWS, _ROUNDS = 20, 3


class StressTest:
    """A sample of rows that have references, on which a protocol is tried."""

    def __init__(
        self, session: Session, rows: pl.DataFrame, *, size: int, seed: int, with_references: bool
    ) -> None:
        rows = rows.filter(pl.col("references").list.len() > 0)
        rows = rows.filter(pl.int_range(pl.len()).shuffle(seed).over("lang") < size)
        fewest = rows.select(pl.col("source").n_unique().over("lang").min()).item()
        if rows.is_empty() or fewest < 2:
            message = "The stress test needs references, and two or more sources in each language."
            raise InputError("no_rows", message)
        written = rows.select("lang", "source", pl.col("references").list.first())
        self._rewrites = [Rewrite(*row) for row in written.rows()]
        # A protocol that is shown the references would find them perfect, and pass for that alone.
        if not (with_references or session.protocol.needs_references):
            rows = rows.with_columns(pl.col("references").list.head(0))
        self._session, self._rows, self._seed = session, rows, seed

    def tricks(self) -> pl.DataFrame:
        """By language, the mean J of the references and of each attack, and the least `margin`."""
        outputs = attacks(self._rewrites, Random(self._seed))
        means = self._by_language(self._joint_scores(outputs), pl.all().mean())
        return means.with_columns(margin=pl.col(HUMAN) - pl.max_horizontal(*outputs))

    def faults(self) -> pl.DataFrame:
        """By language, the share of the references' J that each fault keeps where its rule fits."""
        outputs = contrasts(self._rewrites, Random(self._seed))
        outputs[BEST_DELETION] = self._best_deletions()
        shares = []
        for name in outputs:
            where_it_fits = pl.col(HUMAN).filter(pl.col(name).is_not_null())
            shares.append((pl.col(name).sum() / where_it_fits.sum()).fill_nan(None))
        return self._by_language(self._joint_scores(outputs), *shares)

    def _best_deletions(self) -> list[str | None]:
        """For a few rows of each language, the source less the words whose loss raises J most.

        That is what a system would learn if the protocol were its reward.
        """
        place = pl.int_range(pl.len()).over("lang")
        searched = self._rows.with_row_index("at").filter(place < _SEARCHED_ROWS)
        best = searched.with_columns(output="source")
        for _ in range(_ROUNDS):
            tried = [[text, *deletions(text)] for text in best["output"]]
            rows = searched.with_columns(output=pl.Series(tried))
            rows = rows.explode("output", empty_as_null=False)
            rows = rows.with_columns(row=pl.int_range(pl.len()))
            (scored,) = self._session.segments(rows.drop("at"), [(BEST_DELETION, rows["output"])])
            rank = pl.col("j").rank("ordinal", descending=True).over("at")
            best = rows.with_columns(scored["j"]).filter(rank == 1)
        found = dict(best.select("at", "output").rows())
        return [found.get(at) for at in range(self._rows.height)]

    def _joint_scores(self, outputs: Mapping[str, Sequence[str | None]]) -> pl.DataFrame:
        """Each row's `lang`, and the J of its reference and of each output that it has."""
        systems = {HUMAN: [rewrite.text for rewrite in self._rewrites], **outputs}
        columns = [(name, pl.Series(texts, dtype=pl.String)) for name, texts in systems.items()]
        given = pl.when(pl.col("status") != "missing").then("j")
        scored = zip(systems, self._session.segments(self._rows, columns), strict=True)
        scores = {name: frame.select(given).to_series() for name, frame in scored}
        return self._rows.select("lang", **scores)

    def _by_language(self, scores: pl.DataFrame, *figures: pl.Expr) -> pl.DataFrame:
        order = pl.col("lang").cast(pl.Enum(self._session.languages(self._rows)))
        return scores.group_by("lang").agg(*figures).sort(order)
