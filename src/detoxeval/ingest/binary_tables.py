"""Parquet files and workbooks as grids, within the limits on their size."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, starmap
from typing import Any
from xml.parsers import expat

from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError
from detoxeval.ingest.grids import CELL_BYTES, CellGrid, Row, bounded, cell_text
from detoxeval.ingest.json_tables import Unnesting, rows_of
from detoxeval.ingest.uploads import MB, File, Unpacker, check_limit, over_limit

_PARQUET_ROWS_AT_ONCE = 256
_SHEET_CELL_BYTES = 32
_CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)["']""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s>/]")
_SHARED_CELL = re.compile(rb"""\st\s*=\s*["']s["'](?:[^<>]{0,99}>\s*<(?:\w+:)?v>([0-9]{1,9})<)?""")
_ODS_CELLS = ("table-cell", "covered-table-cell")


def read_parquet_grid(file: File, limits: Limits, unnesting: Unnesting) -> CellGrid:
    import pyarrow as pa

    try:
        values = _parquet_values(file, limits)
        names = next(values)
        # Only as records do two columns of one name become one, so those stay as they are.
        if len(set(names)) == len(names) and (unnesting.paths or unnesting.every_field):
            records = (dict(zip(names, row, strict=True)) for row in values)
            rows = rows_of(file.name, enumerate(records, start=1), limits, unnesting)
        else:
            texts = (list(map(cell_text, row)) for row in chain([names], values))
            rows = bounded(file.name, starmap(Row, enumerate(texts)), limits)
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        raise _damaged(file, "Parquet", error) from error
    return CellGrid(file.name, rows, unit="row")


def read_sheets(file: File, limits: Limits) -> list[CellGrid]:
    from python_calamine import CalamineWorkbook

    _check_workbook_size(file, limits)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(file.data))
        sheets = {
            name: workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in workbook.sheet_names
        }
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in its Rust core is no `Exception`.
        form = "ods" if file.name.lower().endswith(".ods") else "xlsx"
        raise _damaged(file, form, error) from error
    grids = []
    for sheet, values in sheets.items():
        name = f"{file.name}/{sheet}"
        rows = (Row(at, list(map(cell_text, cells))) for at, cells in enumerate(values, start=1))
        grids.append(CellGrid(name, bounded(name, rows, limits), unit="row"))
    return grids


def _parquet_values(file: File, limits: Limits) -> Iterator[Sequence[Any]]:
    """The columns' names, and then each row."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(pa.BufferReader(file.data))
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    widths = {column.path: max(0, column.length) for column in metadata.schema}
    stored = sum(
        chunk.total_uncompressed_size
        + chunk.num_values * (CELL_BYTES + widths[chunk.path_in_schema])
        for chunk in chunks
    )
    check_limit(file.name, "rows", metadata.num_rows, limits)
    check_limit(file.name, "unpacked_mb", stored, limits)
    # Read as a dictionary, a repeated text stays one text until it has been counted. Texts that
    # are stored as differences cannot be read so, and come one row at a time instead.
    differenced = any(name.endswith("_BYTE_ARRAY") for chunk in chunks for name in chunk.encodings)
    table = pq.ParquetFile(
        pa.BufferReader(file.data),
        read_dictionary=None if differenced else list(widths),
        arrow_extensions_enabled=False,
    )
    yield table.schema_arrow.names
    size = 0
    for batch in table.iter_batches(1 if differenced else _PARQUET_ROWS_AT_ONCE, use_threads=False):
        size += sum(map(_expanded_bytes, batch.columns))
        check_limit(file.name, "unpacked_mb", size, limits)
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _expanded_bytes(array: Any) -> int:
    """What the texts of an Arrow array take once each use of them is a copy."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_expanded_bytes, array.flatten()))
    return _expanded_bytes(array.values) if pa.types.is_nested(array.type) else 0


def _check_workbook_size(file: File, limits: Limits) -> None:
    """A sheet is loaded as a full rectangle, with a copy of a shared text in each of its cells."""
    members = Unpacker(limits).members(file)
    for member in members:
        if member.name == f"{file.name}/content.xml":
            _check_ods_size(member, limits)
    parts = [member.data for member in members]
    lengths = [
        end - start
        for part in parts
        for start, end in pairwise([*(m.start() for m in _SHARED_TEXT.finditer(part)), len(part)])
    ]
    longest, room = max(lengths, default=0), limits.unpacked_mb * MB
    for part in parts:
        for match in _SHARED_CELL.finditer(part):
            known = match[1] and int(match[1]) < len(lengths)
            room -= lengths[int(match[1])] if known else longest
            if room < 0:
                raise over_limit(file.name, "unpacked_mb", limits)
        height = width = 1
        for match in _CELL_ADDRESS.finditer(part):
            column = 0
            for letter in match[1][:12].upper():
                column = 26 * column + letter - ord("A") + 1
            height, width = max(height, int(match[2][:12])), max(width, column)
            if height * width * _SHEET_CELL_BYTES > room:
                place = f"{file.name} ({height:,} rows, {width:,} columns)"
                raise over_limit(place, "unpacked_mb", limits)
        room -= height * width * _SHEET_CELL_BYTES


def _check_ods_size(content: File, limits: Limits) -> None:
    size, parser = _OdsSize(content.name, limits), expat.ParserCreate()
    parser.StartElementHandler, parser.CharacterDataHandler = size.start, size.text
    try:
        parser.Parse(content.data, True)
    except (expat.ExpatError, ValueError) as error:
        raise _damaged(content, "ods", error) from error


class _OdsSize:
    """Refuses a content.xml whose cells span a rectangle, or repeat a text, past the limit.

    Empty cells count only where a filled one comes after them.
    """

    def __init__(self, name: str, limits: Limits) -> None:
        self._name, self._limits = name, limits
        self._bytes = self._row = self._column = self._height = self._width = 0
        self._rows = self._copies = 1

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        given = {name.rpartition(":")[2]: value for name, value in attributes.items()}
        tag = tag.rpartition(":")[2]
        if tag == "table":
            self._bytes += self._height * self._width * _SHEET_CELL_BYTES
            self._row = self._height = self._width = 0
        elif tag == "table-row":
            self._rows = abs(int(given.get("number-rows-repeated", 1)))
            self._row, self._column = self._row + self._rows, 0
        elif tag in _ODS_CELLS:
            columns = abs(int(given.get("number-columns-repeated", 1)))
            self._column, self._copies = self._column + columns, columns * self._rows
            if values := [value for name, value in given.items() if "value" in name]:
                self._fill(sum(map(len, values)))
        elif tag == "s":  # A run of spaces.
            self._fill(abs(int(given.get("c", 1))))

    def text(self, characters: str) -> None:
        if characters.strip():
            self._fill(len(characters))

    def _fill(self, characters: int) -> None:
        self._height, self._width = self._row, max(self._width, self._column)
        self._bytes += characters * self._copies
        size = self._bytes + self._height * self._width * _SHEET_CELL_BYTES
        check_limit(self._name, "unpacked_mb", size, self._limits)


def _damaged(file: File, form: str, error: BaseException) -> InputError:
    return InputError(
        "damaged",
        f"{file.name} is a damaged or unfinished {form} file ({error}). Save and send it again.",
    )
