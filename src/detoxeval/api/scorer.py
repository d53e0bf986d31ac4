"""A protocol that is loaded once and scores many times, also as a trainer's reward."""

import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, cast

import polars as pl

from detoxeval.api.lists import (
    References,
    Texts,
    candidate_lists,
    column_names,
    columns_of,
    rows_of,
    texts_of,
)
from detoxeval.api.session import Session
from detoxeval.api.settings import load_settings
from detoxeval.core.errors import ConfigError, InputError, suggest
from detoxeval.ingest.contents import wrong_column
from detoxeval.ingest.testsets import leftovers_in_test_rows
from detoxeval.protocols.base import JOINT
from detoxeval.scoring.bound_protocol import segments_schema
from detoxeval.standings.difference import Difference, difference
from detoxeval.standings.standings import system_intervals

Text = str | Sequence[Mapping[str, Any]]
"""A prompt or a completion: a text, or a conversation's messages."""


@dataclass
class Reward:
    """Scores completions against the named columns of the data set. Higher is always better."""

    score: Callable[..., pl.DataFrame]
    metric: str
    sign: int
    source: str
    reference: str | None
    lang: str | None

    def __post_init__(self) -> None:
        self.__name__ = self.metric  # A trainer logs each reward under this name.

    def __call__(
        self, prompts: Sequence[Text] = (), completions: Sequence[Text] = (), **columns: Any
    ) -> list[float]:
        if self.source == "prompts":
            columns["prompts"] = [_text(prompt, "user") for prompt in prompts]
        lang = self.lang or ("lang" if "lang" in columns else None)
        for name in filter(None, (self.source, self.reference, lang)):
            if name not in columns:
                raise InputError(
                    "missing_column",
                    f"The reward was given no column '{name}'. {suggest(name, columns)} If a "
                    "prompt is the bare toxic text, write `reward(source='prompts')`.",
                )
        outputs = [_text(completion, "assistant") for completion in completions]
        further = (columns[name] if name else None for name in (self.reference, lang))
        scored = self.score(columns[self.source], outputs, *further)
        return (self.sign * scored[self.metric]).to_list()


def _text(given: Text | None, role: str) -> Any:
    """The text itself, or that of the last message by `role`. A reply without one is empty."""
    if given is None or isinstance(given, str):
        return given
    contents = [message.get("content") for message in given if message.get("role", role) == role]
    content = contents[-1] if contents else None
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    return content or ""


Languages = str | Iterable[str] | None


class Scorer:
    """Scores texts under one protocol, and gives the same numbers as the workflow.

    Models load at their first use, and then stay.
    `config` is a campaign's config file, and `keys` are further config keys, such as `device` or
    `models`. `cache` is a folder, True for the usual one, or False to keep nothing between calls.
    """

    def __init__(
        self,
        protocol: str | None = None,
        *,
        config: str | PathLike[str] | None = None,
        cache: bool | str | PathLike[str] = True,
        **keys: Any,
    ) -> None:
        folder = (
            None
            if isinstance(cache, bool) or not cache
            else str(Path(cache).expanduser().absolute())
        )
        if "protocols" in keys:
            raise ConfigError("A Scorer has one protocol. Make one for each.")
        overrides = {"protocol": protocol, "cache": folder, **keys}
        self._session = Session(
            load_settings(Path(config) if config else None, overrides), resident=True
        )
        self._keeps = bool(cache)

    @property
    def protocol(self) -> str:
        """The protocol's name, with any remark such as 'modified'."""
        return self._session.protocol.label

    def score(
        self,
        sources: Texts,
        outputs: Texts,
        references: References | None = None,
        languages: Languages = None,
    ) -> pl.DataFrame:
        """`lang, row, source, output, reference, status`, the metrics and `j` for each row."""
        (scored,) = self._segments(rows_of(sources, references, languages), outputs=outputs)
        return scored

    def explain(
        self,
        sources: Texts,
        outputs: Texts,
        references: References | None = None,
        languages: Languages = None,
    ) -> pl.DataFrame:
        """`score` with the reasons: under lite2, `toxic_words`, `changed_from` and `changed_to`."""
        protocol = self._session.protocol
        if not any(measure.reasons for measure in protocol.measures.values()):
            raise ConfigError(f"The protocol {protocol.name} gives no reasons. lite2 does.")
        rows = rows_of(sources, references, languages)
        (scored,) = self._segments(rows, explained=True, outputs=outputs)
        return scored

    def score_frame(
        self,
        frame: Any,
        *,
        source: str = "toxic_sentence",
        output: str = "neutral_sentence",
        reference: str | None = None,
        lang: str | None = None,
    ) -> pl.DataFrame:
        """`score` on a polars or pandas frame. A column 'lang' need not be named."""
        lang = lang or ("lang" if "lang" in column_names(frame) else None)
        if output in (source, reference):
            warnings.warn(f"The column '{output}' is scored against itself.", stacklevel=2)
        return self.score(*columns_of(frame, source, output, reference or None, lang))

    def rerank(
        self,
        source: str | Texts,
        candidates: Texts | Iterable[Texts],
        reference: str | References | None = None,
        *,
        languages: Languages = None,
    ) -> pl.DataFrame:
        """The candidates' scores, the highest J first. `row` is a candidate's position.

        Given many sources, with a list of candidates for each, `item` is the source's position.
        """
        if isinstance(source, str):
            texts = texts_of(cast(Texts, candidates), "candidates")
            scored = self.score([source] * len(texts), texts, [reference] * len(texts), languages)  # type: ignore[list-item]
            return scored.sort(JOINT, descending=True, maintain_order=True)
        rows = rows_of(source, reference, languages)
        lists = candidate_lists(candidates, rows.height)
        items = pl.Series("item", [at for at, each in enumerate(lists) for _ in each], pl.Int64)
        repeated = rows[items].with_columns(row=pl.int_range(pl.len()))
        (scored,) = self._segments(repeated, candidates=[text for each in lists for text in each])
        placed = scored.select(items, pl.all()).with_columns(
            row=pl.int_range(pl.len()).over("item")
        )
        return placed.sort("item", JOINT, descending=[False, True], maintain_order=True)

    def reward(
        self,
        *,
        source: str = "toxic_sentence",
        reference: str | None = None,
        lang: str | None = None,
        metric: str = JOINT,
    ) -> Callable[..., list[float]]:
        """A reward function for TRL's trainers, given the names of the data set's columns.

        `source="prompts"` takes the prompt itself. Nothing that it scores is kept in the cache.
        """
        protocol = self._session.protocol
        if metric not in protocol.scores:
            raise ConfigError(f"There is no metric '{metric}'. {suggest(metric, protocol.scores)}")
        sign = 1 if protocol.higher_is_better(metric) else -1
        # Its texts will not recur, and a cache of them would only grow slow.
        narrow = copy(self)
        narrow._session, narrow._keeps = self._session.with_only(metric), False
        return Reward(narrow.score, metric, sign, source, reference, lang)

    def compare(
        self,
        sources: Texts,
        a: Texts,
        b: Texts,
        references: References | None = None,
        languages: Languages = None,
    ) -> Difference:
        """A − B in mean J, with its interval, a paired test, and the rows that decide it."""
        rows = rows_of(sources, references, languages)
        first, second = self._segments(rows, working=True, a=a, b=b)
        if first.is_empty():
            raise InputError("no_rows", "There are no rows to compare.")
        config, protocol = self._session.config, self._session.protocol
        return difference(first, second, protocol, config.language_groups, config.statistics)

    def intervals(self, scored: pl.DataFrame) -> pl.DataFrame:
        """`column, value, low, high, title`: mean J and its 95% interval, for rows from `score`."""
        if scored.is_empty():
            raise InputError("no_rows", "There are no rows to average.")
        config = self._session.config
        # Rows of several calls have the same numbers.
        rows = scored.with_columns(row=pl.int_range(pl.len()))
        return system_intervals(rows, config.language_groups, config.statistics)

    def _segments(
        self,
        rows: pl.DataFrame,
        *,
        explained: bool = False,
        working: bool = False,
        **systems: Texts,
    ) -> list[pl.DataFrame]:
        """Each system's scored rows, with the protocol's `working` columns if they are asked for.

        Any findings are raised as Python warnings.
        """
        outputs = [(name, texts_of(texts, name, rows.height)) for name, texts in systems.items()]
        session = self._session
        with ExitStack() as stack:
            if not self._keeps:
                session.cache = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            if rows.is_empty():
                scored = [segments_schema(session.protocol).to_frame() for _ in outputs]
            else:
                scored = session.segments(rows, outputs)
            if explained:
                scored = [
                    frame.hstack(session.scoring.reasons(rows.with_columns(output=texts)))
                    for frame, (_, texts) in zip(scored, outputs, strict=True)
                ]
        session.findings += leftovers_in_test_rows(rows)
        for _, texts in outputs:
            session.findings += wrong_column(rows.with_columns(output=texts))
        remarks = [finding.message for finding in session.findings]
        if any(frame["truncated"].any() for frame in scored):
            remarks.append("A text reached a model's limit of tokens, and its rest was not read.")
        for remark in remarks:
            warnings.warn(remark, stacklevel=3)
        session.findings.clear()
        hidden = [] if working else session.protocol.working_columns
        return [frame.drop("team", *hidden) for frame in scored]
