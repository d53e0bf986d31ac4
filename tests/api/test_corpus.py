import polars as pl
import pytest
from support.chat_server import chat_server, completion, texts_of
from support.tables import tsv

from detoxeval.core.errors import DetoxevalError

RAW = [
    "<p>what a darn mess</p> http://a.b",
    "@you What a darn  mess",
    "",
    "darn",
    "a kind remark today",
    "this darn rain again",
    'the "darn" cat is gone',
    "darn darn darn",
]


def sources(path):
    return pl.read_csv(path, separator="\t")["toxic_sentence"].to_list()


def test_prepare_cleans_and_sifts(invoke, scored, tmp_path):
    scored.with_relations().write("en.txt", "\n".join(RAW).encode())
    scored.write("words.txt", b"Darn\n")
    sieve = ("prepare", "scored/en.txt", "--min-words", "3", "--lexicon", "scored/words.txt")
    with chat_server(lambda p: completion("no" if texts_of(p)[0] == RAW[-1] else "yes")) as server:
        scored.configure(judges={"mock": {"name": "mock", "base_url": server.url}})
        text = invoke(*sieve, "--judge", "mock", "-o", "test.tsv").stdout
    assert [int(line.split()[0]) for line in text.splitlines()[:-1]] == [8, 7, 6, 5, 4, 3]
    assert sources("test.tsv") == ["what a darn mess", *RAW[5:7]]
    invoke(*sieve, "--most-toxic", "2", "-o", "most.tsv")
    invoke("check", "most.tsv", "--test-set", "most.tsv", "--max-violations", "100%")
    assert len(sources("most.tsv")) == 2
    with pytest.raises(DetoxevalError, match="No text is left"):
        invoke(*sieve, "--min-toxicity", "1", "-o", "none.tsv")
    with pytest.raises(DetoxevalError, match="would replace test"):
        invoke(*sieve, "-o", "test.tsv")


def test_audit_rates_every_reference_and_compares_writers(invoke, scored):
    rows = [("rude one", "kind one", "en", "kind one"), ("rude two", "rude two", "en", "")]
    header = ("toxic_sentence", "neutral_sentence", "lang", "neutral_sentence_2")
    scored.with_relations().write("corpus.tsv", tsv(rows, header))
    with chat_server(lambda p: completion("3" if "rude" in texts_of(p)[-1] else "0")) as server:
        scored.configure(judges={"mock": {"name": "mock", "base_url": server.url}})
        invoke(
            "audit", "--test-set", "scored/corpus.tsv", "--judge", "mock", "--output", "a.parquet"
        )
    lines = pl.read_parquet("a.parquet")
    assert lines.select("writer", "row", "toxicity_rating").rows() == [
        (1, 0, 0),
        (1, 1, 3),
        (2, 0, 0),
    ]
    assert lines["acc"][1] and lines["likely_error"][1] == "nothing_replaced"
    assert lines.select("writers_similarity", "writers_tfidf").row(2) == pytest.approx((1, 1))
