import unicodedata

from hypothesis import given
from hypothesis import strategies as st
from support.reading import codes, outputs, refusal, submit
from support.tables import HEADER, answers, make_rows, tsv
from support.writers import jsonl

from detoxeval.ingest.uploads import File

CHANGES = [
    lambda text: text,
    str.strip,
    lambda text: " ".join(text.split()),
    lambda text: text.replace(" ", "\u00a0"),
    lambda text: text.replace('"', ""),
    lambda text: text.replace('"', "”"),
    lambda text: unicodedata.normalize("NFD", text),
]
ROWS = make_rows(("en", "de"), size=10)


@given(st.lists(st.text('aé "\n', max_size=8), min_size=1, max_size=8), st.data())
def test_shuffled_and_respaced_rows_find_their_places(endings, data):
    rows = [(f"{at}:{ending}", f"output {at}", "en") for at, ending in enumerate(endings)]
    changed = [(data.draw(st.sampled_from(CHANGES))(row[0]), *row[1:]) for row in rows]
    submission = submit(tsv(data.draw(st.permutations(changed))), rows=rows)
    assert outputs(submission) == [output for _, output, _ in rows]
    inexact = sum(before != after for before, after in zip(rows, changed, strict=True))
    counted = [f.message.split()[0] for f in submission.findings if f.code == "inexact_match"]
    assert counted == [str(inexact)] * bool(inexact)


@given(st.lists(st.sampled_from(["a b", "a  b", " a b", "c"]), min_size=1, max_size=8))
def test_repeated_and_near_sources_pair_one_to_one_in_order(sources):
    rows = [(source, f"output {at}", "en") for at, source in enumerate(sources)]
    tidied = [(" ".join(source.split()), *rest) for source, *rest in rows]
    for written in (rows, tidied):
        assert outputs(submit(tsv(written), rows=rows)) == [output for _, output, _ in rows]


def test_one_source_in_two_languages():
    rows = [("idiot", "sir", "en"), ("idiot", "Herr", "de")]
    assert outputs(submit(tsv(rows[::-1]), rows=rows)) == ["sir", "Herr"]


def test_ids_come_first_but_a_source_that_disagrees_overrules_them():
    test_set = File("en.jsonl", jsonl([("1", "rude"), ("2", "crude")], ("id", "text")))
    by_id = jsonl([(2, "second"), (1, "first")], ("id", "text"))
    assert outputs(submit(by_id, "a.jsonl", test_set=test_set)) == ["first", "second"]
    swapped = tsv([(1, "crude", "second"), (2, "rude", "first")], ("id", *HEADER[:2]))
    submission = submit(swapped, test_set=test_set)
    assert outputs(submission) == ["first", "second"] and codes(submission) == {"wrong_id"}


def test_a_duplicate_is_refused_only_if_it_conflicts():
    given = answers(ROWS, "nice")
    assert codes(submit(tsv([*given, given[3]]), rows=ROWS)) == {"repeated_rows"}
    message = refusal(submit(tsv([*given, ROWS[3]]), rows=ROWS))
    assert message.startswith("conflicting_rows") and "line 5 and team.tsv, line 22" in message


def test_ninety_percent_of_a_language_is_enough():
    assert outputs(submit(tsv(ROWS[1:]), rows=ROWS))[0] is None
    assert "en 8 of 10" in refusal(submit(tsv(ROWS[2:]), rows=ROWS))
    assert outputs(submit(tsv(ROWS[2:]), rows=ROWS, min_coverage=0.8))[:2] == [None, None]


def test_a_file_for_another_test_set_is_refused_with_the_share_that_matched():
    message = refusal(submit(tsv([*ROWS[:5], *make_rows(["it"], 15)]), rows=ROWS))
    assert message.startswith("other_test_set") and "5 of its 20 rows (25.0%)" in message


def test_surplus_and_mislabelled_rows_are_warnings():
    submission = submit(tsv([(*ROWS[0][:2], "de"), *ROWS[1:], ("new", "x", "en")]), rows=ROWS)
    assert outputs(submission) == [output for _, output, _ in ROWS]
    assert codes(submission) == {"unknown_rows", "wrong_language", "copied_reference"}
