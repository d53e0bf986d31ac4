"""Plain collections of texts: a raw corpus, or a lexicon."""

import polars as pl

from detoxeval.config.schema import Limits, Reading
from detoxeval.core.errors import InputError
from detoxeval.ingest.headers import LEXICON
from detoxeval.ingest.reader import Reader
from detoxeval.ingest.testsets import check_language
from detoxeval.ingest.uploads import File


def read_corpus(reader: Reader, files: list[File]) -> pl.DataFrame:
    """The `source` and `lang` of each text."""
    records = reader.read(files)
    for record in records:
        check_language(record)
    rows = [(record.source, record.lang) for record in records]
    return pl.DataFrame(rows, {"source": pl.String, "lang": pl.String}, orient="row")


def read_lexicon(files: list[File], limits: Limits) -> frozenset[str]:
    """The entries of a lexicon, as the union over its files.

    Those of a Parquet file are taken exactly, as the task's baseline takes them. Elsewhere a space
    at an end is a slip.
    """
    records = Reader(LEXICON, Reading(limits=limits)).read(files)
    entries = ((record.source or "", record.file.endswith(".parquet")) for record in records)
    if words := frozenset(text if exact else text.strip() for text, exact in entries) - {""}:
        return words
    raise InputError("no_rows", f"The lexicon {files[0].name} has no entries.")
