"""The test rows and the teams' outputs as compressed columns, which scripts/rows.js reads."""

import base64
import gzip
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import to_json

from detoxeval.core.languages import NAMES
from detoxeval.core.signatures import signature
from detoxeval.ingest.testsets import SUBSET_PREFIX
from detoxeval.protocols.base import REASONS
from detoxeval.report.text import visible
from detoxeval.report.web.parts import Who

LONGEST_TEXT = 1_000
MOST_SEGMENTS = 500_000
MOST_TEXT_MB = 50
"""Past either of these a page holds only some rows, since a browser must unpack them all."""

_STATUSES = {"ok": "Answered", "empty": "Empty", "missing": "Missing", "absent": "Did not enter"}


@dataclass(frozen=True)
class Layer:
    """What the protocol, a judge, people or the relations say of some segments."""

    group: str
    """Who says so, as a page names them."""
    lines: pl.DataFrame
    """`team`, `row`, and the columns that `numbers` and `tags` name. It may have `REASONS`."""
    numbers: dict[str, str]
    """By column, its heading. The rows can be sorted by each."""
    tags: dict[str, str] = field(default_factory=dict)
    """By column of lists of words, the label of its filter."""
    decimals: dict[str, int] = field(default_factory=dict)
    """Three, unless given here."""
    factors: dict[str, str] = field(default_factory=dict)
    """By column, the meaning of each of the numbers whose product is J."""
    is_private: bool = False
    without_references: Sequence[str] = ()
    """Those of its columns that owe nothing to a reference."""

    def hiding(self, rows: pl.Series) -> "Layer":
        """The layer without any number that may owe something to the references of `rows`."""
        is_open = ~pl.col("row").is_in(rows.implode())
        given = (name for name in (*self.numbers, REASONS) if name in self.lines)
        secret = [name for name in given if name not in self.without_references]
        lines = self.lines.with_columns(pl.when(is_open).then(name).alias(name) for name in secret)
        left = {name: heading for name, heading in self.numbers.items() if lines[name].count()}
        return replace(self, lines=lines, numbers=left)


def rows_that_fit(test_rows: pl.DataFrame, segments: pl.DataFrame) -> pl.DataFrame:
    """All the test rows or, past a page's limits, as many as fit, evenly spaced."""
    texts = segments.select("row", cut(pl.col("output")))
    if _megabytes(texts["output"]) > MOST_TEXT_MB:  # Only then does it matter that some are equal.
        texts = texts.unique()
    excess = max(segments.height / MOST_SEGMENTS, _megabytes(texts["output"]) / MOST_TEXT_MB)
    if excess <= 1:
        return test_rows
    size = max(1, int(test_rows.height / excess))
    return test_rows[np.linspace(0, test_rows.height - 1, size).astype(int)]


def pack_test_rows(test_rows: pl.DataFrame, hard_rows: Sequence[int] | None) -> str:
    """The rows' sources and references, with the filters that go by row."""
    facets = [_facet("lang", "Language", pl.col("lang"), test_rows, NAMES)]
    for column in (name for name in test_rows.columns if name.startswith(SUBSET_PREFIX)):
        name = column.removeprefix(SUBSET_PREFIX)
        values = _joined(pl.concat_list(column).list.drop_nulls())
        facets.append(_facet(f"subset.{name}", visible(name), values, test_rows))
    if hard_rows:
        hard = pl.when(pl.col("row").is_in(hard_rows)).then(pl.lit("fails"))
        names = {"fails": "Those that every system fails"}
        facets.append(_facet("hard", "Sources", hard, test_rows, names))
    rows = test_rows.select(
        "row",
        "lang",
        "id",
        cut(pl.col("source")),
        pl.col("references").list.eval(cut(pl.element())),
    )
    by_row = [facet | {"by_row": True} for facet in facets if len(facet["combinations"]) > 1]
    languages = {lang: NAMES.get(lang, lang) for lang in sorted(set(rows["lang"]))}
    return _packed({"rows": rows.to_dicts(), "facets": by_row, "languages": languages})


def pack_answers(
    test_rows: pl.DataFrame, teams: dict[str, Who], segments: pl.DataFrame, layers: Sequence[Layer]
) -> str:
    """Each team's output and labels for each row, in that order. One not in `segments` is null.

    The first layer is the protocol's.
    """
    names = pl.DataFrame({"team": list(teams)}, {"team": pl.String})
    places = test_rows.select("row").join(names, how="cross", maintain_order="left_right")

    def in_place(lines: pl.DataFrame) -> pl.DataFrame:
        own = lines.filter(pl.col("team").is_in(list(teams)))  # A team's page needs few of them.
        return places.join(own, ["team", "row"], how="left", maintain_order="left")

    # Equal outputs are stored once, and those of one row together, where they compress best.
    is_absent = (pl.col("status") == "missing").all().over("team", "lang")
    status = pl.when(is_absent).then(pl.lit("absent")).otherwise("status").alias("status")
    given = in_place(segments.select("team", "row", status, cut(pl.col("output"))))
    texts = given.drop_nulls("status").select("row", "output").unique(maintain_order=True)
    given = given.join(
        texts.with_row_index("text"),
        ["row", "output"],
        how="left",
        nulls_equal=True,
        maintain_order="left",
    )
    is_shown = given["status"].is_not_null()
    columns, facets = [], [_facet("status", "Output", pl.col("status"), given, _STATUSES)]
    for at, layer in enumerate(layers):
        lines = in_place(layer.lines.select("team", "row", *layer.numbers, *layer.tags))
        prefix = f"{signature(layer.group)[:4]}." if at else ""
        for name, heading in layer.numbers.items():
            decimals = layer.decimals.get(name, 3)
            values = pl.when(is_shown).then(
                (pl.col(name) * 10**decimals).round().cast(pl.Int64, strict=False)
            )
            about = {"key": prefix + name, "group": layer.group, "heading": heading}
            about["factor"] = layer.factors.get(name, "")
            columns.append(
                about | {"decimals": decimals, "values": lines.select(values).to_series().to_list()}
            )
        for name, label in layer.tags.items():
            tags = _joined(pl.when(is_shown).then(name))
            facets.append(_facet(name, label, tags, lines) | {"group": layer.group})
    return _packed(
        {
            "teams": [vars(who) for who in teams.values()],
            "texts": texts["output"].to_list(),
            "text": given.select(pl.when(is_shown).then("text")).to_series().to_list(),
            "reasons": _reasons(texts, given, layers),
            "columns": columns,
            "facets": facets,
        }
    )


def _reasons(texts: pl.DataFrame, given: pl.DataFrame, layers: Sequence[Layer]) -> list[str | None]:
    """For each distinct output, the reasons of the first layer that has any."""
    explained = [
        each.lines.select("team", "row", REASONS) for each in layers if REASONS in each.lines
    ]
    if not explained:
        return []
    said = pl.concat(explained).drop_nulls().join(given, ["team", "row"], maintain_order="left")
    by_text = dict(said.unique("text", keep="first").select("text", REASONS).rows())
    return [by_text.get(at) for at in range(texts.height)]


def cut(text: pl.Expr) -> pl.Expr:
    """Texts shortened to `LONGEST_TEXT` characters, with a mark if they were longer."""
    is_long = text.str.len_chars() > LONGEST_TEXT
    return pl.when(is_long).then(text.str.head(LONGEST_TEXT) + " […]").otherwise(text)


def _megabytes(texts: pl.Series) -> float:
    return int(texts.str.len_bytes().cast(pl.Int64).sum()) / 1e6


def _joined(words: pl.Expr) -> pl.Expr:
    """Lists of words in the form that `_facet` takes."""
    return words.list.join("\0")


def _facet(
    key: str, label: str, values: pl.Expr, lines: pl.DataFrame, names: dict[str, str] | None = None
) -> dict[str, Any]:
    """A filter. `values` gives each line a word, or `_joined` words, which are stored as a code."""
    joined = lines.select(values.fill_null("")).to_series()
    distinct = joined.unique(maintain_order=True).to_list()
    combinations: list[list[str]] = [text.split("\0") if text else [] for text in distinct]
    options = dict.fromkeys(value for combination in combinations for value in combination)
    return {
        "key": key,
        "label": label,
        "options": sorted(
            ([value, visible((names or {}).get(value, value))] for value in options),
            key=lambda pair: pair[1],
        ),
        "combinations": combinations,
        "codes": joined.cast(pl.Enum(distinct)).to_physical().to_list(),
    }


def _packed(content: object) -> str:
    data = to_json(content)  # It writes what `json` does, three times as fast.
    return base64.b64encode(gzip.compress(data, compresslevel=4, mtime=0)).decode()
