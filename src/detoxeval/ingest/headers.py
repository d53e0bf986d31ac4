"""The kinds of table, the usual names of their columns, and finding a header by those."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from detoxeval.config.schema import NO_REFERENCES, Columns
from detoxeval.core.errors import InputError, some
from detoxeval.core.languages import words_of
from detoxeval.ingest.grids import CellGrid, Row

SOURCE, TEXT, LANG, ID = "toxic_sentence", "neutral_sentence", "lang", "id"
"""The roles, under the task's own names. `TEXT` is a reference or an output, by the kind."""


@dataclass(frozen=True, eq=False)
class TableKind:
    usual_names: Mapping[str, str]
    """By role, the headings that are recognised, separated by spaces."""
    needed: tuple[str, ...]
    text_key: str = "output"
    """The key under `columns` that names `TEXT` in this kind of table, and not in the others."""
    extras: tuple[str, ...] = ()
    """Further roles, whose cells follow the text in a record."""
    line_role: str | None = None
    """What each line of a file without a header is. None if a header is needed."""
    holds_sentences: bool = True
    """Whether short labels in the column of a source or a text show that it is the wrong one."""


_SOURCES = (
    "toxic_sentence toxic_text toxic_comment source sources source_text source_sentence src input "
    "original original_text"
)
_NEUTRAL = "neutral_sentence neutral_text neutral_comment neutral"
_OUTPUTS = (
    "output outputs output_text detoxified detoxified_text detoxified_sentence detox detox_text "
    "prediction predictions predicted pred rewritten rewrite hypothesis generated generated_text"
)
REFERENCE_NAMES = "reference references ref target gold"
_KEYS = {SOURCE: f"{_SOURCES} toxic", LANG: "lang language lang_code language_code", ID: "id"}
LOG_NAMES = {
    TEXT: "output.text response.text response.content response completion result",
    SOURCE: "input.text request.text comment.text comment message request prompt",
    ID: "request_id custom_id comment_id message_id trace_id uuid",
}
"""By role, what a log's column is looked for under, in this order, if no usual name is there."""
QUESTIONS = ("toxic_pairwise_score", "content_score", "fluency_score")
"""What a table of labels asks about an output."""


def _with_extras(
    names: Mapping[str, str], needed: tuple[str, ...], extras: tuple[str, ...]
) -> TableKind:
    return TableKind({**names, **{role: role for role in extras}}, needed, extras=extras)


TEST_SET = TableKind(
    _KEYS | {TEXT: f"{_NEUTRAL} {REFERENCE_NAMES}"}, (SOURCE,), "reference", line_role=SOURCE
)
REFERENCES = TableKind(TEST_SET.usual_names, (TEXT,), "reference", line_role=TEXT)
SUBMISSION = TableKind(_KEYS | {TEXT: f"{_NEUTRAL} {_OUTPUTS}"}, (TEXT,), line_role=TEXT)
LABELS = _with_extras(
    SUBMISSION.usual_names,
    (TEXT, SOURCE, "team"),
    ("team", *QUESTIONS, "toxic_fluency", "neutral_fluency", "annotator"),
)
CORPUS = TableKind(
    # In a corpus, a column 'toxic' is a label.
    _KEYS | {SOURCE: f"{_SOURCES} text sentence comment comment_text word"},
    (SOURCE,),
    line_role=SOURCE,
)
LEXICON = replace(CORPUS, holds_sentences=False)
LABELLED_TEXTS = TableKind(_KEYS | {SOURCE: "", TEXT: ""}, (SOURCE, TEXT), holds_sentences=False)
"""A classifier's training data, whose two columns are always named."""


def scores_kind(scores: tuple[str, ...]) -> TableKind:
    """Another tool's `scores` of teams' outputs."""
    return _with_extras(_KEYS, (SOURCE, "team"), ("team", *scores))


HEADER_ROWS = 20
"""How far down a header may stand."""


@dataclass(frozen=True)
class Header:
    position: int
    """Among the rows of its grid."""
    cells: list[str]
    candidates: dict[str, list[int]]
    """By role, the columns that could have it."""

    @cached_property
    def keys(self) -> list[str]:
        return list(map(heading_key, self.cells))

    def first(self, role: str) -> int | None:
        return self.candidates[role][0] if role in self.candidates else None

    @property
    def key_columns(self) -> list[int]:
        """Those that say which test row a row is for."""
        return [at for role in (ID, SOURCE, LANG) if (at := self.first(role)) is not None]


@dataclass(frozen=True)
class Headings:
    """The headings that are looked for: the usual ones of a kind of table, and the user's."""

    kind: TableKind
    columns: Columns
    last_resorts: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def given(self) -> dict[str, str]:
        """By role, the user's name for it."""
        names = dict(self.columns) | {TEXT: self.text_name or self.columns.neutral_sentence}
        return {role: name for role in self.kind.usual_names if (name := names.get(role))}

    def key_of(self, role: str) -> str:
        """The key of the user's name for a role, or else of the role's own."""
        return heading_key(self.given.get(role, role))

    @property
    def text_name(self) -> str | None:
        """The user's name for the text in this kind of table alone."""
        name: str | None = getattr(self.columns, self.kind.text_key)
        return name

    def best_row(self, rows: Sequence[Row]) -> tuple[int, int]:
        """The position of the likeliest header, and how many roles it names."""
        named = [len(self._candidates(row.cells)) for row in rows[:HEADER_ROWS]] or [0]
        return named.index(max(named)), max(named)

    def find(self, grid: CellGrid) -> Header:
        position, _ = self.best_row(grid.rows)
        cells = grid.rows[position].cells if grid.rows else []
        candidates = self._candidates(cells)
        if absent := [role for role in self.kind.needed if role not in candidates]:
            raise self.missing(grid.name, cells, *absent)
        return Header(position, cells, candidates)

    def missing(self, file: str, cells: Sequence[str], *roles: str) -> InputError:
        """The refusal of a table whose first row, `cells`, does not name `roles`."""
        names = listed([self.given.get(role, role) for role in roles])
        sentences = [cell for cell in cells if len(words_of(cell)) > 3]
        if self.kind.line_role and sentences and 3 * len(sentences) >= len(cells):
            return InputError(
                "missing_column",
                f"{file} has no header: it begins with {listed(cells)}. Add a first line that "
                f"names each column, with {names} among them.",
            )
        message = f"{file} has no column {names}. Its header is {listed(cells)}."
        if self.kind.line_role or self.kind is LABELS:
            message += f" {self.how_to_name(*roles)}"
        if SOURCE in roles and self.kind.line_role:
            message += " If it names no language, give `language: CODE` (`--language CODE`)."
        return InputError("missing_column", message)

    def how_to_name(self, *roles: str) -> str:
        keys = [self.kind.text_key if role == TEXT else role for role in roles]
        in_config = ", ".join(f"{key}: NAME" for key in keys)
        # Only a config names tables of labels.
        option = f" (`--column {keys[0]}=NAME`)" if self.kind.line_role else ""
        return f"Name the column with `columns: {{{in_config}}}`{option}."

    @cached_property
    def _usual_keys(self) -> dict[str, set[str]]:
        names = self.kind.usual_names
        return {role: set(map(heading_key, usual.split())) for role, usual in names.items()}

    def _candidates(self, cells: Sequence[str]) -> dict[str, list[int]]:
        keys = list(map(heading_key, cells))
        given = {
            role: key for role, name in self.given.items() if (key := heading_key(name)) in keys
        }
        found = {}
        for role, usual in self._usual_keys.items():
            names = usual - {*given.values()}
            if role in given:
                # A name that serves the test set too may be the references, in a team's copy of it.
                rivalled = role == TEXT and self.kind.text_key == "output" and not self.text_name
                names = {given[role], *(names if rivalled else ())}
            if positions := [position for position, key in enumerate(keys) if key in names]:
                found[role] = positions
        # Outputs come first, so that a 'text' beside a 'response' is the source.
        found |= self._by_last_resort(TEXT, keys, found)
        # TIRA calls the source, the reference and the output 'text'.
        roles = (self.kind.needed[0], SOURCE)
        vacant = [role for role in roles if role in self.kind.usual_names and role not in found]
        if "text" in keys and "text" not in given.values() and vacant:
            found[vacant[0]] = [position for position, key in enumerate(keys) if key == "text"]
        return (
            found
            | self._by_last_resort(SOURCE, keys, found)
            | self._by_last_resort(ID, keys, found)
        )

    def _by_last_resort(
        self, role: str, keys: list[str], found: dict[str, list[int]]
    ) -> dict[str, list[int]]:
        if role not in found and role not in self.given:
            for name in map(heading_key, self.last_resorts.get(role, "").split()):
                if name in keys and [keys.index(name)] not in found.values():
                    return {role: [keys.index(name)]}
        return {}


def unmatched_names(
    columns: Columns, test_set: Collection[str], submissions: Collection[str]
) -> dict[str, str]:
    """By key of `columns`, a sentence for each name that no file has among its headings."""
    places = {
        "reference": (test_set, "The test set has no"),
        "output": (submissions, "No submission has a"),
    }
    unmatched = {}
    for key, name in columns.model_dump(exclude_none=True).items():
        headings, lack = places.get(key, ({*test_set, *submissions}, "No file has a"))
        is_switch = (key, name) == ("reference", NO_REFERENCES)
        if not is_switch and heading_key(name) not in map(heading_key, headings):
            found = f"There is {listed(sorted(headings))}." if headings else "There is no header."
            unmatched[key] = f"{lack} column '{name}', which is named as `{key}`. {found}"
    return unmatched


def heading_key(heading: str) -> str:
    """What is left of a heading without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", heading[:200]).casefold()


def listed(cells: Sequence[str]) -> str:
    return some([repr(cell[:40]) for cell in cells], most=6) or "empty"
