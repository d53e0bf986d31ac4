import hashlib
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detoxeval.cache.store import ModelCache, input_key, list_parts
from detoxeval.cache.upkeep import compact
from detoxeval.core.errors import StorageError
from detoxeval.core.parquet import to_parquet
from detoxeval.core.signatures import digest


def put(root, key, tokens, value):
    ModelCache(root, "model").write([key], [tokens], np.array([[value]], np.float32), [False])


def get(root, *keys):
    return ModelCache(root, "model").read(keys)[:, 0].tolist()


def test_equal_tokens_get_the_oldest_value(tmp_path):
    put(tmp_path, b"first", b"tokens", 1)
    put(tmp_path, b"other", b"others", 2)
    put(tmp_path, b"second", b"tokens", 3)
    put(tmp_path, b"first", b"tokens", 4)
    assert get(tmp_path, b"second", b"other", b"first") == [1, 2, 1]


def test_keys_tell_apart_what_joined_texts_would_not():
    inputs = [("a", "b"), ("ab",), ("ab", ""), ("ab", None), ("a\tb",)]
    assert len(set(map(input_key, inputs))) == 5


def test_an_absent_value_is_an_error(tmp_path):
    put(tmp_path, b"first", b"tokens", 1)
    with pytest.raises(StorageError, match="Run the same command again"):
        get(tmp_path, b"first", b"absent")


def test_one_changed_bit_makes_a_part_damaged(tmp_path):
    put(tmp_path, b"first", b"tokens", 1)
    (path,) = list_parts(tmp_path / "model")
    one, two = np.float32(1).tobytes(), np.float32(1.5).tobytes()
    path.write_bytes(path.read_bytes().replace(one, two))
    cache = ModelCache(tmp_path, "model")
    assert cache.keys() == set() and cache.damaged == [path]


def test_a_part_from_a_later_version_is_an_error_and_is_kept(tmp_path):
    data = to_parquet(pl.DataFrame({"key": [b"x"]}), {"format": 99})
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / f"{digest(data)}.parquet").write_bytes(data)
    with pytest.raises(StorageError, match=r"format 99.*Upgrade"):
        ModelCache(tmp_path, "model").keys()
    assert len(list_parts(tmp_path / "model")) == 1


@settings(max_examples=25)
@given(st.lists(st.integers(0, 5), min_size=2, max_size=8))
def test_compaction_changes_no_answer_even_for_a_reader_under_way(tmp_path_factory, numbers):
    root, keys = tmp_path_factory.mktemp("cache"), [bytes([number]) for number in numbers]
    for value, key in enumerate(keys):
        put(root, key, bytes([key[0] % 3]), value)
    reader = ModelCache(root, "model")
    before = reader.read(keys)[:, 0].tolist()
    compact(root / "model")
    assert len(list_parts(root / "model")) == 1
    assert reader.read(keys)[:, 0].tolist() == get(root, *keys) == before


@given(st.lists(st.none() | st.text(), max_size=3))
def test_a_key_is_the_hash_of_the_texts_as_json(texts):
    assert input_key(texts) == hashlib.sha256(json.dumps(texts).encode()).digest()[:16]
