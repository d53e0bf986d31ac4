"""Match a file's records with the test set's rows, and notice texts that are out of order."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

import polars as pl

from detoxeval.core.errors import InputError
from detoxeval.core.languages import script_counts, script_of, words_of
from detoxeval.ingest.records import Known, Record

# Not \W, which would cut Hindi words at every vowel sign.
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~¡-¿‐-‧،؟।።፣、。！，：？]")
_SAMPLE = 500
_CLEAR_FIT = 0.5
_LEAST_ROWS, _LEAST_SHARE = 2, 0.02
_SCRIPT_SAMPLE = 100
_SPACING_AND_QUOTES = re.compile("[\\s\"'`«»‘’‚“”„\u200b\u200e\u200f\ufeff]+")

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


class TestRow(NamedTuple):
    """One row of the test set. `row` is its position, from 0."""

    row: int
    lang: str
    id: str | None
    source: str
    references: list[str]
    number: int | None = None
    """In the file's own index, if it has one."""
    excluded: bool = False
    earlier: Sequence[str] = ()
    """The source as it was spelt before, the oldest first."""

    @property
    def spellings(self) -> list[str]:
        """The source as it is now, and as any earlier release of the test set had it."""
        return [self.source, *self.earlier]


@dataclass
class Alignment:
    """What became of a submission's records. `matched` is keyed by the test row."""

    matched: dict[int, Record] = field(default_factory=dict)
    repeated: list[tuple[Record, list[int]]] = field(default_factory=list)
    """Records that came too late, each with the test rows that it could have been for."""
    unknown: list[Record] = field(default_factory=list)
    by_position: list[str] = field(default_factory=list)
    trimmed: list[Record] = field(default_factory=list)
    """Blank last lines without which a file has the right number."""


def loose(source: str) -> str:
    """What is left of a source however its spacing, quotes or Unicode form were changed."""
    return _SPACING_AND_QUOTES.sub("", unicodedata.normalize("NFKC", source)) or source


class SourceWords:
    """The words of a test set's sources. A word weighs more, the fewer sources have it."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._words = [_words(source) for source in sources]
        self._rows_with: dict[str, list[int]] = defaultdict(list)
        for row, words in enumerate(self._words):
            for word in words:
                self._rows_with[word].append(row)

    def misplaced(self, texts: Mapping[int, str]) -> dict[int, int]:
        """By row, the other row that its text belongs to. Empty unless enough show another order.

        A text belongs elsewhere if it fits that source clearly, and twice as well both as it fits
        its own and as the text that stands there does.
        """
        answered = [row for row, text in sorted(texts.items()) if text.strip()]
        sample = answered[:: len(answered) // _SAMPLE + 1]
        moves = {}
        for row in sample:
            words = _words(texts[row])
            own = self._fit(words, row)
            if own >= _CLEAR_FIT or (other := self._likeliest_row(words)) is None:
                continue
            in_its_place = self._fit(_words(texts.get(other, "")), other)
            if self._fit(words, other) >= max(_CLEAR_FIT, 2 * own, 2 * in_its_place):
                moves[row] = other
        # One text that is given for many rows is a system's fault, and no other order.
        enough = len(set(moves.values())) >= max(_LEAST_ROWS, _LEAST_SHARE * len(sample))
        return moves if enough else {}

    def _weight(self, word: str) -> float:
        return math.log((len(self._words) + 1) / (len(self._rows_with.get(word, ())) or 1))

    def _fit(self, words: set[str], row: int) -> float:
        """Dice's coefficient over weighted words, from 0 to 1."""
        source = self._words[row]
        total = math.fsum(map(self._weight, (*words, *source)))
        return 2 * math.fsum(map(self._weight, words & source)) / total if total else 0.0

    def _likeliest_row(self, words: set[str]) -> int | None:
        """Of the sources that have most of the text's rarest words, the one that fits best."""
        known = sorted(word for word in words if word in self._rows_with)
        rarest = sorted(known, key=self._weight, reverse=True)[:6]
        votes = Counter(row for word in rarest for row in self._rows_with[word])
        rows = [row for row, _ in votes.most_common(5)]
        return max(rows, key=lambda row: self._fit(words, row), default=None)


def _words(text: str) -> set[str]:
    return set(words_of(_PUNCTUATION.sub(" ", text.casefold())))


class Aligner:
    """Pairs records with a test set's rows. It is built once, and used for each submission.

    An excluded row takes its record like any other, and is then left out of the alignment.
    """

    def __init__(self, test_rows: pl.DataFrame) -> None:
        self.rows = [TestRow(*row) for row in test_rows.select(TestRow._fields).iter_rows()]
        self.references = test_rows["references"]
        self.scored = [row for row in self.rows if not row.excluded]
        self.languages = _group(self.scored, lambda row: row.lang)
        self.sources = {text: loose(text) for row in self.rows for text in row.spellings}
        self._in_files = _group(self.rows, lambda row: row.lang)
        self._by_id = _group((row for row in self.rows if row.id), lambda row: row.id)
        self._by_source: dict[str, list[TestRow]] = {}
        for row in self.rows:
            for text in {self.sources[spelling] for spelling in row.spellings}:
                self._by_source.setdefault(text, []).append(row)

    @cached_property
    def known(self) -> Known:
        references = {text for row in self.rows for text in row.references}
        sizes = {len(self.rows), *map(len, self._in_files.values())}
        return Known(self.sources, references, self._in_files, sizes)

    @cached_property
    def words(self) -> SourceWords:
        return SourceWords([row.source for row in self.rows])

    @cached_property
    def scripts(self) -> dict[str, str | None]:
        """Each language's script, taken from its sources so that any language has one."""
        scripts = {}
        for lang, rows in self.languages.items():
            sample = rows[:: len(rows) // _SCRIPT_SAMPLE + 1]
            votes = Counter(
                script for row in sample for script, _ in script_counts(row.source).most_common(1)
            )
            scripts[lang] = max(votes, key=votes.__getitem__, default=None)
        return scripts

    @cached_property
    def unfamiliar(self) -> dict[str, re.Pattern[str]]:
        """By language, a pattern for any character that may be of another script.

        Familiar are the characters of its sources that are of its script or of none.
        """
        patterns = {}
        for lang, rows in self.languages.items():
            used = set("".join(row.source for row in rows))
            familiar = "".join(each for each in used if script_of(each) in ("", self.scripts[lang]))
            patterns[lang] = re.compile(f"[^ {re.escape(familiar)}]")
        return patterns

    def align(self, records: list[Record]) -> Alignment:
        """Pair by id, then by source. A file that has neither is paired by position."""
        alignment = Alignment()
        keyed = []
        for in_file in _group(records, lambda record: record.file).values():
            if any(record.source is not None or record.id for record in in_file):
                keyed += in_file
            else:
                self._by_position(in_file, alignment)
        left = [record for record in keyed if not self._match_id(record, alignment)]
        # A row under the wrong language must not take the place of one under the right one.
        for same_language in (True, False):
            left = self._match_sources(left, alignment, same_language)
        for record in left:
            rows = [row for row in self._candidates(record) if row.row in alignment.matched]
            rivals = [
                row.row
                for row in rows
                if record.lang in (None, row.lang, alignment.matched[row.row].lang)
            ]
            if rivals:
                alignment.repeated.append((record, rivals))
            else:
                alignment.unknown.append(record)
        self._drop_excluded(alignment)
        return alignment

    def rows_with(self, source: str) -> list[TestRow]:
        """The rows that have or had this source, however its spacing or quotes were changed."""
        return self._by_source.get(self._loose(source), [])

    def _drop_excluded(self, alignment: Alignment) -> None:
        excluded = {row.row for row in self.rows if row.excluded}
        alignment.repeated = [each for each in alignment.repeated if excluded.isdisjoint(each[1])]
        for row in (row for row in self.rows if row.excluded):
            if not alignment.matched.pop(row.row, None) and not row.source.strip():
                # Its source was wiped, so a record that has the earlier one could match nothing.
                unknown = (each for each in alignment.unknown if each.lang in (None, row.lang))
                if record := next((each for each in unknown if each.source is not None), None):
                    alignment.unknown.remove(record)

    def _loose(self, source: str) -> str:
        return self.sources.get(source) or loose(source)

    def _candidates(self, record: Record) -> list[TestRow]:
        if record.source is not None:
            return self.rows_with(record.source)
        return self._by_id.get(record.id, [])

    def _match_id(self, record: Record, alignment: Alignment) -> bool:
        if record.source is None and not self._by_id:
            raise InputError(
                "missing_column",
                f"{record.file} has ids and no sources, and the test set has no ids. "
                "Add the column 'toxic_sentence', or remove the ids to pair the rows in order.",
            )
        rows = self._by_id.get(record.id, [])
        if record.source is not None:
            # Ids such as 0, 1, 2 fit any test set, so a source that disagrees overrules one.
            rows = [row for row in rows if row in self.rows_with(record.source)]
        if len(rows) > 1:
            rows = [row for row in rows if record.lang in (None, row.lang)]
        if len(rows) > 1 and record.source is None:
            raise record.fault(
                "ambiguous_ids",
                f"the test set has the id {record.id!r} {len(rows)} times. "
                "Add the column 'lang' or 'toxic_sentence'.",
            )
        if len(rows) != 1 or rows[0].row in alignment.matched:
            return False
        alignment.matched[rows[0].row] = record
        return True

    def _match_sources(
        self, records: list[Record], alignment: Alignment, same_language: bool
    ) -> list[Record]:
        def key(record: Record) -> tuple[str | None, str | None]:
            source = None if record.source is None else self._loose(record.source)
            return source, record.lang if same_language else None

        left = []
        for (source, lang), group in _group(records, key).items():
            alike = [] if source is None else self._by_source.get(source, [])
            rows = [row for row in alike if row.row not in alignment.matched]
            if same_language:
                rows = [row for row in rows if row.lang == lang]
            pairs, surplus = _pair(group, rows)
            alignment.matched.update(pairs)
            left += surplus
        return sorted(left, key=lambda record: (record.file, record.line))

    def _by_position(self, records: list[Record], alignment: Alignment) -> None:
        """Pair in order. With no sources or ids, only the number of rows shows that they fit."""
        name = records[0].file
        alignment.by_position.append(name)
        for lang, in_language in _group(records, lambda record: record.lang).items():
            rows = self.rows if lang is None else self._in_files.get(lang, [])
            while len(in_language) > len(rows) and not in_language[-1].texts[0].strip():
                alignment.trimmed.append(in_language.pop())
            if len(in_language) != len(rows) or not rows:
                raise self._miscounted(name, lang, len(in_language), len(rows))
            _check_index(in_language, rows)
            for row, record in zip(rows, in_language, strict=True):
                if alignment.matched.setdefault(row.row, record) is not record:
                    alignment.repeated.append((record, [row.row]))

    def _miscounted(self, name: str, lang: str | None, texts: int, rows: int) -> InputError:
        advice = "Write one line for each row, and an empty one for no text"
        if lang is None and texts in map(len, self._in_files.values()):
            advice = "If it answers one language, name the file after that, as in en.txt"
        elif texts == (len(self.languages.get(lang, [])) if lang else len(self.scored)):
            advice = "An excluded row needs its line too"
        elif texts == rows + 1:
            advice = "If its first line is a header, remove that. A text must not hold a line break"
        return InputError(
            "row_count",
            f"{name} has {texts:,} texts{f' in {lang!r}' if lang else ''} and the test set "
            f"has {rows:,} rows. Without sources or ids the two must be equal. {advice}. Or send "
            "a table with the columns 'toxic_sentence' and 'neutral_sentence'.",
        )


def _check_index(records: list[Record], rows: list[TestRow]) -> None:
    """Refuse records whose own numbers show that they were sorted or shuffled."""
    given, expected = [record.number for record in records], [row.number for row in rows]
    if given == expected:  # If the test set was shuffled first, these kept its order.
        return
    if Counter(given) == Counter(expected):
        # Either they were sorted by it, or they were numbered afresh, and the two pair differently.
        at = next(at for at, number in enumerate(given) if number != expected[at])
        raise records[at].fault(
            "reordered",
            f"the index is {given[at]} here and {expected[at]} in the test set, and there are no "
            "sources to pair the rows by. Keep the test set's order and its index, or add the "
            "column 'toxic_sentence'.",
        )
    for earlier, record in pairwise(records):
        if earlier.number is None or record.number is None:
            return
        # Tables that were joined end to end each count from the start.
        if record.number < earlier.number and record.number != given[0]:
            raise record.fault(
                "reordered",
                f"the index is {record.number} here, so the rows are not in their first order, and "
                "there are no sources to pair them by. Sort them by the index as numbers, or add "
                "the column 'toxic_sentence'.",
            )


def _pair(records: list[Record], rows: list[TestRow]) -> tuple[dict[int, Record], list[Record]]:
    """Pair records and rows that are all loosely alike. Returns the records left over, too."""
    if len(records) == len(rows) == 1:
        return {rows[0].row: records[0]}, []
    # Where a team answered a repeated source once, that is not for the copy which is excluded.
    spare = [row for row in rows if row.excluded][: max(0, len(rows) - len(records))]
    rows = [row for row in rows if row not in spare]
    pairs: dict[int, Record] = {}
    twins = _group(rows, lambda row: row.source)
    written = _group(records, lambda record: record.source)
    complete = len(records) == len(rows)
    for source, exact in twins.items():
        same_source = written.get(source, [])
        # If a changed source became its neighbour's exact one, only the order tells them apart.
        if not complete or len(same_source) <= len(exact):
            pairs.update((row.row, record) for row, record in zip(exact, same_source, strict=False))
    taken = {id(record) for record in pairs.values()}
    waiting = [record for record in records if id(record) not in taken]
    vacant = [row for row in rows if row.row not in pairs]
    pairs.update((row.row, record) for row, record in zip(vacant, waiting, strict=False))
    return pairs, waiting[len(vacant) :]


def _group(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
