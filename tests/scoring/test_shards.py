from hypothesis import given
from hypothesis import strategies as st

from detoxeval.scoring.inference import estimate_tokens, split


@given(st.lists(st.integers(1, 300), max_size=60), st.integers(1, 6))
def test_shards_hold_each_input_once_and_are_balanced(lengths, shards):
    inputs = [(f"{at}" + "x" * length,) for at, length in enumerate(lengths)]
    parts = split(inputs, shards, cached=0)
    assert sorted(texts for part in parts for texts in part) == sorted(inputs)
    assert len(parts) == min(shards, len(inputs))
    if parts:
        sizes = [estimate_tokens(part) for part in parts]
        assert max(sizes) - min(sizes) <= max(estimate_tokens([texts]) for texts in inputs)


def test_texts_that_may_share_their_tokens_share_a_shard():
    alike = [("Fine  then",), ("fine then ",), ("ﬁne then",)]
    assert sorted(map(len, split([*alike, ("other",)], 2, 0))) == [1, 3]


def test_an_increment_is_split_only_if_it_is_large():
    short, long = ([(f"{at}" + "x" * size,) for at in range(600)] for size in (100, 10_000))
    assert [len(split(inputs, 4, cached=20_000)) for inputs in (short, long)] == [1, 2]
