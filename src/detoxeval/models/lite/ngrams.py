"""Hashed character n-grams, for many texts at once."""

import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

BITS = 20
BUCKETS = 1 << BITS
ORDERS = 5

Buckets = NDArray[np.int64]

_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio spreads near values apart.


def fold(text: str) -> str:
    """A text without the differences of case, spacing and Unicode form, which change no meaning."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def hashed_ngrams(texts: Sequence[str]) -> tuple[Buckets, Buckets]:
    """Each text's distinct buckets in order, as (text, bucket)."""
    padded = [f" {fold(text)} " for text in texts]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4").astype(np.uint64)
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in padded])
    hashes = np.zeros(len(characters), np.uint64)
    cells = []
    for shift in range(min(ORDERS, len(characters))):
        size = len(characters) - shift
        hashes = (hashes[:size] ^ (hashes[:size] >> np.uint64(29))) + characters[shift:]
        hashes *= _MIX
        whole = owners[:size] == owners[shift:]
        buckets = (hashes[whole] >> np.uint64(64 - BITS)).astype(np.int64)
        cells.append(owners[:size][whole] * BUCKETS + buckets)
    ordered = np.sort(np.concatenate(cells))
    rows, columns = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], BUCKETS)
    return rows, columns


def ngram_sets(texts: Sequence[str]) -> list[Buckets]:
    """The distinct buckets of each text, as one array a text."""
    rows, columns = hashed_ngrams(texts)
    return np.split(columns, np.cumsum(np.bincount(rows))[:-1])
