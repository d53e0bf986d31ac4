"""Small uploads that would grow to far more than the limits, at a scale that a test can afford."""

import gzip
import io
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from support.reading import refusal, submit
from support.tables import HEADER, tsv

from detoxeval.ingest.uploads import MB

LIMITS = {"unpacked_mb": 10}


def parquet_of(column, **options):
    buffer = io.BytesIO()
    table = pa.table({"toxic_sentence": ["a"] * len(column), "neutral_sentence": column})
    pq.write_table(table, buffer, compression="zstd", store_schema=False, **options)
    return buffer.getvalue()


def repeated(times):
    return pa.DictionaryArray.from_arrays(pa.array([0] * times, pa.int32()), ["a" * MB])


def shared_strings():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        book.add_worksheet().write_column(0, 0, [HEADER[1], *["a" * 32_000] * 3_000])
    return buffer.getvalue()


UPLOADS = {
    "one_cell.tsv.gz": lambda: gzip.compress(tsv([]) + b"a\t" + b"a" * 9 * MB),
    "line_ends.tsv.gz": lambda: gzip.compress(tsv([]) + b"\n" * 9 * MB),
    "records.json.gz": lambda: gzip.compress(b"[" + b"{}," * MB + b"{}]"),
    "dictionary.parquet": lambda: parquet_of(repeated(256)),
    "lists.parquet": lambda: parquet_of(pa.ListArray.from_arrays([0, 256], repeated(256))),
    "differences.parquet": lambda: parquet_of(
        pa.array(["a" * MB] * 64), use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    ),
    "shared.xlsx": shared_strings,
}


@pytest.mark.parametrize("name", UPLOADS)
def test_it_is_refused_before_it_is_in_memory(name):
    data = UPLOADS[name]()
    tracemalloc.start()
    try:
        message = refusal(submit(data, name, limits=LIMITS))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(data) < MB and message.startswith("too_large") and peak < 20 * MB


def test_a_lack_of_memory_refuses_only_that_upload(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("detoxeval.ingest.reader.read_parquet_grid", exhausted)
    assert refusal(submit(b"PAR1", "a.parquet")).startswith("too_large")
