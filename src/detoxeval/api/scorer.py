"""A protocol that is loaded once and scores a caller's lists many times, also as a reward."""

import math
import re
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass
from itertools import chain, repeat
from os import PathLike
from pathlib import Path
from typing import Any, cast

import polars as pl

from detoxeval.api.session import NO_REFERENCE, Session
from detoxeval.api.settings import load_settings
from detoxeval.core.errors import ConfigError, InputError, suggest
from detoxeval.core.languages import UNKNOWN_LANGUAGE, language_code
from detoxeval.ingest.alignment import TestRow
from detoxeval.ingest.contents import wrong_column
from detoxeval.ingest.testsets import as_frame, check_references, leftovers_in_test_rows
from detoxeval.protocols.base import JOINT
from detoxeval.scoring.bound_protocol import segments_schema
from detoxeval.standings.audit import PAST_THE_LIMIT
from detoxeval.standings.difference import Difference, difference
from detoxeval.standings.standings import system_intervals

Text = str | Sequence[Mapping[str, Any]]
"""A prompt or a completion: a text, or a conversation's messages."""
Texts = Iterable[str | None]
References = Iterable[str | Iterable[str] | None]
Languages = str | Iterable[str] | None

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_TRUNCATED = f"A text reached a model's limit of length. {PAST_THE_LIMIT}"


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
        folder = None
        if cache and cache is not True:
            folder = str(Path(cache).expanduser().absolute())
        if "protocols" in keys:
            raise ConfigError("A Scorer has one protocol. Make one for each.")
        overrides = {"protocol": protocol, "cache": folder, **keys}
        settings = load_settings(Path(config) if config else None, overrides)
        self._session = Session(settings, resident=True)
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

    def toxicity(self, texts: Texts) -> pl.DataFrame:
        """`text`, its `toxicity` from 0 to 1, and under lite2 its `toxic_words`.

        The model is the metamorphic relations'. An empty text has no toxicity, and nor has one
        that lite2 refuses as too long.
        """
        given, session = _texts_of(texts, "texts").alias("text"), self._session
        probe, rows = session.probe("toxicity"), pl.DataFrame({"source": given, "output": given})
        with self._cache():
            rated = session.probed({"toxicity": probe}, rows.with_columns(NO_REFERENCE))
        if probe.english_only:
            warnings.warn(f"{probe.name} knows only English. lite2 knows more.", stacklevel=2)
        if rated["truncated"].any():
            warnings.warn(_TRUNCATED, stacklevel=2)
        none = pl.lit([], pl.List(pl.String))
        words = pl.col("toxic_words").fill_null(none) if "toxic_words" in rated else none
        return rated.select(given, toxicity="toxicity_output", toxic_words=words)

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
        known = _column_names(frame)
        lang = lang or ("lang" if "lang" in known else None)
        if output in (source, reference):
            warnings.warn(f"The column '{output}' is scored against itself.", stacklevel=2)
        names = (source, output, reference or None, lang)
        for name in names:
            if name is not None and name not in known:
                hint = suggest(str(name), map(str, known))
                raise InputError("missing_column", f"The frame has no '{name}'. {hint}")
        columns: list[Any] = [None if name is None else frame[name] for name in names]
        return self.score(*columns)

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
            texts = _texts_of(cast(Texts, candidates), "candidates")
            scored = self.score([source] * len(texts), texts, [reference] * len(texts), languages)  # type: ignore[list-item]
            return scored.sort(JOINT, descending=True, maintain_order=True)
        rows = rows_of(source, reference, languages)
        given = _listed(candidates, "candidates", rows.height)
        lists = [_texts_of(texts, f"candidates[{at}]") for at, texts in enumerate(given)]
        items = pl.Series("item", [at for at, each in enumerate(lists) for _ in each], pl.Int64)
        repeated = rows[items].with_columns(row=pl.int_range(pl.len()))
        (scored,) = self._segments(repeated, candidates=[text for each in lists for text in each])
        position = pl.int_range(pl.len()).over("item")
        placed = scored.select(items, pl.all()).with_columns(row=position)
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

    @contextmanager
    def _cache(self) -> Iterator[None]:
        """Give the session a cache for one call, unless it has one that is kept."""
        with ExitStack() as stack:
            if not self._keeps:
                self._session.cache = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            yield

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
        outputs = [(name, _texts_of(texts, name, rows.height)) for name, texts in systems.items()]
        session = self._session
        with self._cache():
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
            remarks.append(_TRUNCATED)
        for remark in remarks:
            warnings.warn(remark, stacklevel=3)
        session.findings.clear()
        hidden = [] if working else session.protocol.working_columns
        return [frame.drop("team", *hidden) for frame in scored]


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
        outputs = list(map(_answer, completions, chain(prompts, repeat(None))))
        further = (columns[name] if name else None for name in (self.reference, lang))
        scored = self.score(columns[self.source], outputs, *further)
        return (self.sign * scored[self.metric]).to_list()


def _answer(completion: Text | None, prompt: Text | None) -> Any:
    """A completion without its think block. One that never closes that has no answer."""
    text = _text(completion, "assistant")
    if not isinstance(text, str):
        return text
    _, closed, answer = text.rpartition("</think>")
    opened_by_the_prompt = isinstance(prompt, str) and prompt.rstrip().endswith("<think>")
    if "<think>" in answer or (opened_by_the_prompt and not closed):
        return ""
    return answer.strip() if closed else answer


def _text(given: Text | None, role: str) -> Any:
    """The text itself, or that of the last message by `role`. A reply without one is empty."""
    if given is None or isinstance(given, str):
        return given
    contents = [message.get("content") for message in given if message.get("role", role) == role]
    content = contents[-1] if contents else None
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    return content or ""


def rows_of(sources: Texts, references: References | None, languages: Languages) -> pl.DataFrame:
    """A caller's sources, references and languages as checked test rows."""
    texts = _texts_of(sources, "sources").to_list()
    if blank := [at for at, text in enumerate(texts) if not (text or "").strip()]:
        raise InputError("empty_source", f"sources[{blank[0]}] is empty.")
    if languages is None or isinstance(languages, str):
        languages = [languages or UNKNOWN_LANGUAGE] * len(texts)
    codes = _texts_of(languages, "languages", len(texts))
    if blank := [at for at, code in enumerate(codes) if not (code or "").strip()]:
        raise InputError("no_language", f"languages[{blank[0]}] is empty.")
    if references is None:
        references = [None] * len(texts)
    given = _listed(references, "references", len(texts))
    lines = enumerate(zip(codes, texts, given, strict=True))
    rows = as_frame(
        [
            TestRow(at, language_code(code), None, text, _references(written, at))
            for at, (code, text, written) in lines
        ]
    )
    check_references(rows, "positions")
    return rows


def _texts_of(given: Texts, name: str, size: int | None = None) -> pl.Series:
    """A caller's texts as a checked series, in which None and pandas' NaN are null."""
    texts = [None if _is_absent(text) else text for text in _listed(given, name, size)]
    for at, text in enumerate(texts):
        if not isinstance(text, str | None):
            raise InputError("malformed", f"{name}[{at}] is {type(text).__name__}, and not a text.")
        if text and _SURROGATE.search(text):
            raise InputError("encoding", f"{name}[{at}] holds half of a character (a surrogate).")
    return pl.Series(name, texts, pl.String)


def _listed(given: Iterable[Any], name: str, size: int | None) -> list[Any]:
    """`given` as a list. What is no list of texts, or has not `size` items, is refused."""
    # Each of these can be iterated over, and gives something else than its texts in their order.
    wrong = isinstance(given, str | bytes | Mapping | Set) or hasattr(type(given), "columns")
    if wrong or not _is_iterable(given):
        raise InputError(
            "malformed", f"{name} must be a list of texts, not {type(given).__name__}."
        )
    items = list(given)
    if size is not None and len(items) != size:
        raise InputError("malformed", f"There are {size:,} sources and {len(items):,} {name}.")
    return items


def _references(given: Any, at: int) -> list[str]:
    several = _is_iterable(given) and not isinstance(given, str)
    texts = _texts_of(given if several else [given], f"references[{at}]")
    return [text for text in texts.drop_nulls() if text.strip()]


def _column_names(frame: Any) -> list[Any]:
    """The names of a polars or pandas frame's columns. Anything else is refused."""
    if isinstance(frame, pl.LazyFrame):
        raise InputError("malformed", "The frame is a LazyFrame. Pass `frame.collect()`.")
    if not (hasattr(frame, "columns") and hasattr(frame, "__getitem__")):
        raise InputError(
            "malformed",
            f"The frame must be a polars or pandas DataFrame, not {type(frame).__name__}. "
            "For lists, call `score`.",
        )
    return list(frame.columns)


def _is_iterable(value: object) -> bool:
    """Whether a value can be iterated over. An array of no dimensions only claims that it can."""
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def _is_absent(value: object) -> bool:
    return (isinstance(value, float) and math.isnan(value)) or type(value).__name__ == "NAType"
