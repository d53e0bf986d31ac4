"""From a grid's rows to records: decide which column has which role, and read the cells."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from typing import NamedTuple

from detoxeval.config.schema import NO_REFERENCES, Reading
from detoxeval.core.errors import Finding, InputError
from detoxeval.core.languages import TASK_LANGUAGES, language_code
from detoxeval.ingest import contents
from detoxeval.ingest.grids import NESTED, JsonText, Row, TextList
from detoxeval.ingest.headers import (
    ID,
    LANG,
    REFERENCE_NAMES,
    SOURCE,
    SUBMISSION,
    TEST_SET,
    TEXT,
    Header,
    Headings,
    heading_key,
    listed,
)

_INDEX = re.compile(r"(unnamed0.*|index|idx|indexlevel0)?")
_NUMBER = re.compile("[0-9]{1,18}")


@dataclass(frozen=True)
class Known:
    """What a test set says about the files that answer it."""

    sources: Collection[str] = frozenset()
    references: Collection[str] = frozenset()
    languages: Collection[str] = TASK_LANGUAGES
    sizes: Collection[int] = ()
    """How many rows it has, and each of its languages."""


class Record(NamedTuple):
    """`texts` is a row's references, or an output and then any extra columns."""

    file: str
    unit: str
    line: int
    id: str | None
    source: str | None
    lang: str | None
    texts: tuple[str, ...]
    number: int | None = None
    """What the file itself numbers the row with, as in pandas' index."""
    marks: tuple[str, ...] = ()
    """In a test set, its cell in each of the config's `marked_columns`."""
    fields: Mapping[str, str] | None = None
    """In a log, its other cells by their headings."""

    @property
    def place(self) -> str:
        return f"{self.file}, {self.unit} {self.line}"

    def fault(self, code: str, problem: str) -> InputError:
        """The error for a `problem` in this row, which begins with the row's place."""
        return InputError(code, f"{self.place}: {problem}", self.line)


@dataclass
class RecordMaker:
    """Gives each role a column of one table, by its header and its cells, and reads `rows`."""

    file: str
    unit: str
    header: Header
    rows: list[Row]
    headings: Headings
    known: Known
    findings: list[Finding]
    keeps_fields: bool = False
    _taken: set[int] = field(default_factory=set)
    _bare_sources: list[str] | None = None
    """Each row's source, where the column of sources holds whole prompts."""

    def records(self, reading: Reading, language_of: Callable[[str], str | None]) -> list[Record]:
        """A record for each row. `language_of` is asked about a file that has no column for it."""
        kind = self.headings.kind
        # A team's copy of the test set has the organisers' own columns too, and they have no role.
        marks = list(map(self._position_of, reading.marked_columns))
        self._taken |= {at for at in marks if at is not None}
        chosen, texts = self._roles()
        texts += map(chosen.get, kind.extras)
        marks = marks if kind is TEST_SET else []
        lang = reading.language if LANG in chosen else language_of(self.file)

        keys, takes_lists = list(map(chosen.get, (ID, SOURCE, LANG))), kind.text_key == "reference"
        # Column by column, which takes a third of the time that it takes cell by cell.
        columns = {at: self._column(at) for at in (*keys, *texts, *marks)}
        self._require_texts(columns, single=keys if takes_lists else [*keys, *texts])
        ids, sources, labels = (columns[at] for at in keys)
        codes = {label: language_code(label) or lang for label in set(labels)}
        texts_by_row = _by_row([columns[at] for at in texts])
        return list(
            map(
                partial(Record, self.file, self.unit),
                [row.line for row in self.rows],
                [cell.strip() or None for cell in ids],
                (self._bare_sources or sources) if SOURCE in chosen else repeat(None),
                map(codes.__getitem__, labels),
                map(flattened, texts_by_row) if takes_lists else texts_by_row,
                self._numbers(),
                _by_row([columns[at] for at in marks]),
                self._fields({chosen.get(SOURCE), *texts}) if self.keeps_fields else repeat(None),
            )
        )

    def _fields(self, texts: set[int | None]) -> Iterable[dict[str, str]]:
        names = {at: name for at, name in enumerate(self.header.cells) if name and at not in texts}
        by_row = _by_row([self._column(at) for at in names])
        return (dict(zip(names.values(), cells, strict=True)) for cells in by_row)

    def _require_texts(
        self, columns: dict[int | None, list[str]], single: list[int | None]
    ) -> None:
        """Refuse the first cell that holds an object, or a list in one of the `single` columns."""
        faults = []
        for position, cells in columns.items():
            if NESTED in cells:
                faults.append((cells.index(NESTED), position))
            if position in single:
                types = list(map(type, cells))
                faults += [
                    (types.index(each), position) for each in {TextList, JsonText} & {*types}
                ]
        if faults:
            at, position = min(faults, key=lambda fault: fault[0])
            line, heading = self.rows[at].line, self.header.cells[position or 0]
            message = f"{self.file}, {self.unit} {line}: '{heading}' must be one text."
            raise InputError("malformed", message, line)

    def _numbers(self) -> list[int] | list[None]:
        """The rows' own numbers. Of several such columns, one that is out of order says most."""
        columns = list(map(self._column, self._indexes()))
        if all(
            len(cells) == 1 and re.match(contents.LINE_NUMBER, cells[0]) for _, cells in self.rows
        ):
            columns.append(self._column(0))
        numberings = []
        for cells in columns:
            numbers = [int(match[0]) for match in map(_NUMBER.search, cells) if match]
            if len(numbers) == len(self.rows):
                numberings.append(numbers)
        if not numberings:
            return [None] * len(self.rows)
        return max(numberings, key=lambda numbers: numbers != sorted(numbers))

    def _roles(self) -> tuple[dict[str, int], list[int | None]]:
        """The column of each role that has one, and the columns of the output or the references."""
        kind = self.headings.kind
        unmarked = {role: self._unmarked(role, at) for role, at in self.header.candidates.items()}
        is_switched_off = kind is TEST_SET and self.headings.text_name == NO_REFERENCES
        if is_switched_off:
            unmarked[TEXT] = []
        candidates = self._without_labels(unmarked)
        chosen = {role: self._choose(role, at) for role, at in candidates.items() if at}
        if len(set(chosen.values())) < len(chosen):
            twice = max(chosen.values(), key=list(chosen.values()).count)
            roles = " and ".join(f"'{role}'" for role, at in chosen.items() if at == twice)
            message = f"{self.file}: {self._listed([twice])} is named as {roles}. Name it as one."
            raise InputError("ambiguous_columns", message)
        self._taken |= set(chosen.values())
        texts: list[int | None] = [chosen[TEXT]] if TEXT in chosen else []
        if kind.text_key == "reference" and not is_switched_off:
            texts += self._numbered_references()
        if kind.line_role == TEXT and SOURCE not in chosen and self.rows:
            chosen |= self._unnamed_sources(chosen)
        if kind is SUBMISSION and self.rows:
            self._check_outputs(chosen[TEXT])
        if kind is TEST_SET and not (texts or is_switched_off) and self._unused():
            self._warn(
                f"{self.file} has no column of references, and {self._listed(self._unused())} went "
                f"unused. Is that the references? {self.headings.how_to_name(TEXT)}"
            )
        return chosen, texts

    def _without_labels(self, candidates: dict[str, list[int]]) -> dict[str, list[int]]:
        """A column called 'source', 'toxic' or 'target' may hold sites, flags or categories."""
        kept = dict(candidates)
        for role in (SOURCE, TEXT):
            labels = [at for at in kept.get(role, ()) if self._holds_labels(role, at)]
            if not labels:
                continue
            kept[role] = [at for at in kept[role] if at not in labels]
            if role == SOURCE and not kept[role]:
                kept[role] = self._other_sources(kept)
            if not kept[role]:
                self._report_labels(role, labels[0])
            self._taken |= set(labels)
        return kept

    def _holds_labels(self, role: str, position: int) -> bool:
        """A column that the user named is taken at their word, as is one with known sources."""
        kind, key = self.headings.kind, self.header.keys[position]
        is_named = key == heading_key(self.headings.given.get(role, ""))
        if is_named or not kind.holds_sentences or self._holds(position, self.known.sources):
            return False
        column = self._column(position)
        if key == heading_key(role):  # The task's own name, which a file of lines is given too.
            return len(self.header.cells) > 1 and contents.holds_flags(column)
        # Short sources may well have long rewrites, so those are no evidence against them.
        rewrites = self.header.candidates.get(TEXT, []) if role == SOURCE else []
        others = [
            self._column(at)
            for at, other in enumerate(self.header.keys)
            if at != position and (at not in rewrites or other == "text")
        ]
        if role == TEXT:
            others.append(list(self.known.sources))
        are_outputs = role == TEXT and kind.text_key == "output"
        return contents.holds_flags(column) or contents.holds_categories(
            column, others, are_outputs=are_outputs, are_references=role == TEXT and not are_outputs
        )

    def _other_sources(self, candidates: dict[str, list[int]]) -> list[int]:
        """Columns without a role that hold the known sources, or are called 'text'."""
        claimed = {at for positions in candidates.values() for at in positions}
        keys, spare = self.header.keys, [at for at in self._unused() if at not in claimed]
        return [at for at in spare if keys[at] == "text" or self._holds(at, self.known.sources)]

    def _report_labels(self, role: str, position: int) -> None:
        """Only a test set's references can be done without."""
        message = f"{self.file}: {self._listed([position])} holds labels or numbers, and no texts"
        if role == TEXT and self.headings.kind is TEST_SET:
            self._warn(
                f"{message}, so it is not taken for references. {self.headings.how_to_name(role)} "
                f"If there are none, say so with `--column reference={NO_REFERENCES}`."
            )
            return
        raise InputError(
            "missing_column",
            f"{message}, so it cannot be the column '{role}'. Its header is "
            f"{listed(self.header.cells)}. {self.headings.how_to_name(role)}",
        )

    def _position_of(self, name: str) -> int | None:
        keys, key = self.header.keys, heading_key(name)
        if keys.count(key) > 1 and self.headings.kind is TEST_SET:
            message = f"{self.file} has two columns '{name}'. Keep one."
            raise InputError("ambiguous_columns", message)
        return keys.index(key) if key in keys else None

    def _unmarked(self, role: str, positions: list[int]) -> list[int]:
        """A role's candidates less the marked columns: 'source' or 'target' may be categories."""
        others = [at for at in positions if at not in self._taken]
        if others or role not in (SOURCE, TEXT) or self.headings.kind is not TEST_SET:
            return others or positions
        heading = self.header.cells[positions[0]]
        if role == SOURCE or heading_key(heading) == self.headings.key_of(role):
            raise InputError(
                "ambiguous_columns",
                f"{self.file}: '{heading}' holds the task's texts, so `exclude`, "
                "`earlier_sources` and `subsets` cannot name it.",
            )
        return []

    def _choose(self, role: str, positions: list[int]) -> int:
        """Of several columns for one role, copies and empty ones are no rivals."""
        if len(positions) > 1:
            distinct = {tuple(self._column(at)): at for at in reversed(positions)}
            self._taken |= set(positions) - set(distinct.values())
            filled = sorted(at for cells, at in distinct.items() if "".join(cells).strip())
            positions = filled or positions[:1]
        if len(positions) == 1:
            return positions[0]
        headings = [self.header.cells[at].strip().casefold() for at in positions]
        keys = list(map(heading_key, headings))
        # Of '_id' and 'id', which differ only in punctuation, the one that is spelt right.
        spelling = self.headings.given.get(role, ID).casefold()
        if len(set(keys)) == 1 and headings.count(spelling) == 1:
            return positions[headings.index(spelling)]
        official, given = heading_key(role), self.headings.key_of(role)
        if keys.count(official) == 1 and (given == official or given not in keys):
            position = positions[keys.index(official)]
            if self.headings.kind.text_key == "reference":
                self._warn(f"{self.file}: of {self._listed(positions)}, '{role}' was read.")
            # A team may have added its outputs to a copy of the test set.
            in_doubt = not self.known.references or self._holds(position, self.known.references)
            if not (self.headings.kind is SUBMISSION and role == TEXT and in_doubt):
                return position
        raise self._ambiguous(role, positions)

    def _numbered_references(self) -> list[int]:
        """Such as `neutral_sentence_2`, in the order of their numbers.

        Beside a column that was named as the reference, only its own name with a number counts.
        """
        columns, usual = self.headings.columns, TEST_SET.usual_names[TEXT].split()
        names = [columns.reference] if columns.reference else [*usual, columns.neutral_sentence]
        pattern = rf"(?:{'|'.join(map(heading_key, filter(None, names)))})([0-9]{{1,3}})"
        numbered = [
            (int(match[1]), at)
            for at in self._unused()
            if (match := re.fullmatch(pattern, self.header.keys[at]))
            and not self._holds_labels(TEXT, at)
        ]
        self._taken |= {at for _, at in numbered}
        return [at for _, at in sorted(numbered)]

    def _unnamed_sources(self, chosen: dict[str, int]) -> dict[str, int]:
        """A column of an unknown name that holds the sources, bare or in prompts.

        Rows are not paired in order past any other.
        """
        for at in (*self._unused(), *self._indexes()):
            if self._holds(at, self.known.sources):
                self._taken.add(at)
                return {SOURCE: at}
        if self._unused() and self._holds(chosen[TEXT], self.known.sources):
            raise self.headings.missing(self.file, self.header.cells, TEXT)
        if self._unused() and ID not in chosen:
            for at in self._unused():
                if bare := contents.sources_in_prompts(self._column(at), self.known.sources):
                    self._taken.add(at)
                    self._bare_sources = bare
                    return {SOURCE: at}
            raise InputError(
                "missing_column",
                f"{self.file} has no column '{self.headings.given.get(SOURCE, SOURCE)}', and rows "
                f"are not paired in order beside {self._listed(self._unused())}. Remove that, or "
                f"add the sources. {self.headings.how_to_name(SOURCE)}",
            )
        return {}

    def _check_outputs(self, position: int) -> None:
        """Another column may be the real outputs, above all if this one cannot be."""
        if not (unused := self._unused()):
            return
        rivals = [at for at in unused if self._could_be_outputs(at)]
        copied = (self.known.sources, self.known.references, ("",))
        named = heading_key(self.headings.text_name or "") == self.header.keys[position]
        if rivals and not named and any(self._holds(position, texts, 0.9) for texts in copied):
            raise self._ambiguous(TEXT, [position, *rivals])
        if doubted := rivals if self.keeps_fields else unused:
            scored = self._listed([position])
            self._warn(f"{self.file}: {scored} is scored, and not {self._listed(doubted)}.")

    def _could_be_outputs(self, position: int) -> bool:
        if self.header.keys[position] in REFERENCE_NAMES.split():
            return False
        wordy = {cell for cell in self._column(position) if contents.is_wordy(cell)}
        return 2 * len(wordy - {*self.known.sources}) > len(self.rows)

    def _indexes(self) -> list[int]:
        spare = (at for at in range(len(self.header.cells)) if at not in self._taken)
        return [at for at in spare if _INDEX.fullmatch(self.header.keys[at])]

    def _unused(self) -> list[int]:
        return sorted({*range(len(self.header.cells))} - self._taken - {*self._indexes()})

    def _column(self, position: int | None) -> list[str]:
        """Each row's cell, which is empty where the row or the table has none."""
        if position is None:
            return [""] * len(self.rows)
        return [cells[position] if position < len(cells) else "" for _, cells in self.rows]

    def _holds(self, position: int, texts: Collection[str], share: float = 0.5) -> bool:
        return sum(cell in texts for cell in self._column(position)) > share * len(self.rows)

    def _listed(self, positions: list[int]) -> str:
        return listed([self.header.cells[at] for at in positions])

    def _warn(self, message: str) -> None:
        self.findings.append(Finding("warning", "unused_columns", message))

    def _ambiguous(self, role: str, positions: list[int]) -> InputError:
        keys = {self.header.keys[at] for at in positions}
        nameable = len(keys) == len(positions) and role in (SOURCE, TEXT, LANG, ID)
        return InputError(
            "ambiguous_columns",
            f"{self.file}: {self._listed(positions)} could each be the column '{role}'. "
            + (f"Keep one. {self.headings.how_to_name(role)}" if nameable else "Keep one."),
        )


def flattened(cells: Iterable[str]) -> tuple[str, ...]:
    """The texts of some cells, of which any may be a list. An empty list is one empty text."""
    lists = (cell.texts or [""] if isinstance(cell, TextList) else [cell] for cell in cells)
    return tuple(text for texts in lists for text in texts)


def _by_row(columns: list[list[str]]) -> Iterable[tuple[str, ...]]:
    return zip(*columns, strict=True) if columns else repeat(())
