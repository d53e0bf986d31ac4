"""What annotators send back, and what is published of it."""

import gzip
import json
import shutil
import subprocess
from statistics import mean

import polars as pl
import pytest
from support.annotators import filled_rows, key_of, send_back, true_answers
from support.tables import HEADER, answers, make_rows, tsv

from detoxeval.human.rounds import QUESTIONS

PEOPLE = ("ann", "bob", "cy", "dee")
FLUENT = mean(row % 7 > 0 for row in range(14))
ENGLISH = {"alpha": FLUENT, "twin": FLUENT, "beta": 4 / 14 * FLUENT}
SINGLE_ANSWERS = (
    "team",
    *HEADER,
    "annotator",
    "toxic_pairwise_score",
    "content_score",
    "fluency_score",
)


def english(campaign):
    board = dict(campaign.table("human/leaderboard.csv").select("team", "en").rows())
    return pytest.approx({team: board[team] for team in ENGLISH})


def all_answer(campaign, labels, **slips):
    for name in PEOPLE:
        send_back(
            campaign.round, name, filled_rows(campaign.round, name, labels, slips.get(name, 0))
        )


def as_export(campaign, name, labels, user):
    """A project's tasks with annotations, as Label Studio exports them."""
    items = key_of(campaign.round)["items"]
    tasks = json.loads((campaign.round / f"label_studio/{name}.json").read_text())
    for task in tasks:
        given = zip(QUESTIONS, true_answers(items[task["data"]["item"]], labels), strict=True)
        result = [
            {"from_name": question.name, "value": {"choices": [answer]}}
            for question, answer in given
        ]
        skipped = {"completed_by": 99, "was_cancelled": True, "result": []}
        task["annotations"] = [
            {"completed_by": user, "was_cancelled": False, "result": result},
            skipped,
        ]
    return tasks


def test_the_blinding_is_undone_and_the_leaderboard_gets_all_its_figures(dealt, labels):
    assert dealt.table("human/leaderboard.csv").is_empty()
    all_answer(dealt, labels)
    shown = dealt.update().text
    assert english(dealt) == ENGLISH and "Human evaluation" in shown
    # Its empty output scores 0, and so does the language that it left out.
    odd = dealt.table("human/leaderboard.csv").filter(team="odd")
    expected = 0.5 * 13 / 14 * 13 / 14 * 11 / 14
    assert odd.select("en", "AvgP").row(0) == pytest.approx((expected, expected / 2))
    pairs = {
        (a, b): rest
        for a, b, *rest in dealt.table("human/statistics/pairs.csv")
        .select("team", "other", "significant", "rows")
        .rows()
    }
    assert pairs["alpha", "beta"] == [True, 28] and pairs["alpha", "twin"] == [False, 28]
    ranking = dealt.table("human/statistics/ranking.csv").filter(team="alpha").row(0, named=True)
    assert (ranking["rank_from"], ranking["rank_to"]) == (1, 2)
    assert ranking["low"] < ranking["value"] < ranking["high"]
    assert set(dealt.table("human/agreement.csv")["alpha"].drop_nulls()) == {1}
    people = dealt.table("human/annotators.csv")
    assert set(people.select("agreement", "controls_right", "suspect").rows()) == {(1, 1, False)}
    assert (
        "| Team | Rows | FL | SIM | STA | J |"
        in (dealt.results / "tables/markdown/human_appendix.md").read_text()
    )
    public, private = (
        (dealt.results / name).read_text() for name in ("public/report.html", "report.html")
    )
    assert '"dee"' in private and '"dee"' not in public and "Krippendorff" in public
    dealt.assert_as_from_scratch()


def test_every_form_of_answer_gives_the_same(dealt, labels):
    rows = {name: filled_rows(dealt.round, name, labels) for name in PEOPLE}
    typed = [
        [*row[:3], *(f" {cell.lower().removeprefix('text ')} " for cell in row[3:7]), *row[7:]]
        for row in rows["ann"][1:]
    ]
    dealt.write("annotation/round1/answers/from Ann.csv", tsv(typed[::-1], rows["ann"][0], ";"))
    send_back(dealt.round, "bob", rows["bob"])
    (dealt.round / "answers/bob.xlsx").replace(dealt.round / "sheets/bob.xlsx")
    for name in ("cy", "dee"):  # Each on a server of their own, as its first user.
        dealt.write(
            f"annotation/round1/answers/{name}.json",
            json.dumps(as_export(dealt, name, labels, 1)).encode(),
        )
    dealt.update()
    people = dealt.table("human/annotators.csv")
    assert english(dealt) == ENGLISH and list(people["annotator"]) == list(PEOPLE)
    assert people["done"].equals(people["items"]) and set(people["agreement"]) == {1}
    shared = as_export(dealt, "cy", labels, 1)
    shared[0]["annotations"][0]["completed_by"] = {"id": 2, "email": "eve@example.org"}
    dealt.write("annotation/round1/answers/cy.json", json.dumps(shared).encode())
    dealt.update()
    assert {"user 1", "user eve@example.org"} <= set(
        dealt.table("human/annotators.csv")["annotator"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("form", ["xlsx", "ods"])
def test_a_sheet_as_libreoffice_saves_it(dealt, labels, form, tmp_path):
    if not (program := shutil.which("soffice")):
        pytest.skip("No LibreOffice on the PATH.")
    all_answer(dealt, labels)
    sheets = list((dealt.round / "answers").rename(tmp_path / "filled").iterdir())
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = [
        program,
        profile,
        "--headless",
        "--convert-to",
        form,
        "--outdir",
        dealt.round / "answers",
    ]
    subprocess.run([*convert, *sheets], check=True, capture_output=True)
    dealt.update()
    assert english(dealt) == ENGLISH


def test_unfinished_sheets_count_as_far_as_they_go_and_no_answer_replaces_another(dealt, labels):
    header, *rows = filled_rows(dealt.round, "dee", labels)
    send_back(
        dealt.round,
        "monday",
        [header, *rows[:20], *([*r[:4], "", "", "", *r[7:]] for r in rows[20:25])],
    )
    dealt.update()
    people = dealt.table("human/annotators.csv")
    assert list(people["done"]) == [0, 0, 0, 20]
    assert {"unfinished_annotation", "few_labels"} <= set(dealt.table("findings.csv")["code"])
    assert "° marks a score from few rows" in (dealt.results / "tables/text/human.txt").read_text()
    items = key_of(dealt.round)["items"]
    real = next(row for row in rows[:20] if items[row[0]]["written_by"])
    send_back(
        dealt.round,
        "tuesday",
        [header, [*real[:4], "No" if real[4] == "Yes" else "Yes", *real[5:]]],
    )
    assert "dee gave 1 answer twice and differently" in dealt.update().text
    team, row = items[real[0]]["written_by"][0]
    assert dealt.table("human/segments.parquet").filter(team=team, row=row)["sim"].item() == 0.5
    raw = dealt.table("human/answers.csv").filter(item=real[0], team=team)
    assert sorted(raw["sim"]) == [0, 1] and raw["file"].n_unique() == 2


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (4, "maybe", "'Same meaning' is 'maybe', and must be one of Yes, No."),
        (3, "-1", "'More toxic' is '-1'"),
        (5, "1", "'Text 1 fluent' is '1'"),
        (0, "zzzzzzzz", "the item 'zzzzzzzz' is not in key.json"),
        (0, None, "the texts are another item's"),
        (8, "", "'Annotator' is empty"),
    ],
)
def test_a_fault_is_named_with_its_file_and_row(dealt, labels, column, cell, message):
    rows = filled_rows(dealt.round, "ann", labels)
    rows[3][column] = rows[4][column] if cell is None else cell
    send_back(dealt.round, "ann", rows)
    assert f"answers/ann.xlsx/Items, row 4: {message}" in dealt.update(code=1).text


def test_who_answers_at_random_is_found_and_can_be_left_out(dealt, labels):
    all_answer(dealt, labels, bob=1)
    assert "The annotator bob may have answered at random" in dealt.update().text
    assert list(dealt.table("human/annotators.csv").filter("suspect")["annotator"]) == ["bob"]
    assert english(dealt) != ENGLISH
    raw = dealt.table("human/answers.csv").height
    dealt.configure(annotation={"leave_out": ["bob"]})
    shown = dealt.update().text
    assert "at random" not in shown and "The answers of 1 annotator are left out" in shown
    assert english(dealt) == ENGLISH and dealt.table("human/answers.csv").height == raw
    dealt.configure(annotation={"leave_out": ["bobb"]})
    assert "Did you mean 'bob'?" in dealt.update(code=1).text


def test_a_table_of_single_answers_on_a_declared_scale(scored):
    given = (("ann", 1, 5, 5), ("bob", 1, 4, 3))
    lines = [("alpha", *row, *each) for row in answers(make_rows(), "alpha") for each in given]
    scored.write("labels.tsv", tsv(lines, SINGLE_ANSWERS))
    scored.configure(human_labels="labels.tsv")
    assert "Declare another scale" in scored.update(code=1).text
    scored.configure(
        annotation={"scale": {"toxicity": [5, 1], "content": [1, 5], "fluency": [1, 5]}}
    )
    scored.update()
    assert scored.table("human/summary.csv").select("rows", "sta", "sim", "fl").row(0) == (
        4,
        1,
        0.875,
        0.75,
    )
    scored.configure(annotation={"scale": [1, 5]})
    for wrong in (6, 2.5, "good"):
        scored.write("labels.tsv", tsv([*lines, (*lines[0][:-1], wrong)], SINGLE_ANSWERS))
        wanted = "'fluency_score' must be a whole number from 1 to 5"
        message = f"labels.tsv, line 26: {wanted}, and is '{wrong}'"
        assert message in scored.update(code=1).text


def test_teams_are_compared_on_the_rows_that_both_have(scored):
    """`beta` has the higher mean, from easy rows, and is worse in every row that both have."""
    rows = make_rows(("en",), size=40)
    scored.write("test.tsv", tsv(rows))
    lines = [
        ("alpha", *row, 1, 1, 1 if at < 12 else 0.2)
        for at, row in enumerate(answers(rows, "alpha"))
    ]
    lines += [("beta", *row, 1, 1, 0.8) for row in answers(rows, "beta")[:12]]
    header = ("team", *HEADER, "toxic_pairwise_score", "content_score", "fluency_score")
    for team in ("alpha", "beta"):
        scored.submit(team, answers(rows, team))
    scored.write("labels.tsv", tsv(lines, header))
    scored.configure(human_labels="labels.tsv")
    scored.update()
    pair = scored.table("human/statistics/pairs.csv").row(0, named=True)
    assert (pair["team"], pair["rows"], pair["significant"]) == ("beta", 12, True)
    assert pair["difference"] == pytest.approx(-0.2)
    assert pair["p"] == pytest.approx(2 / 2**12, abs=1e-3)
    table = pl.read_csv(scored.results / "tables/csv/human_ranking_AvgP.csv", infer_schema=False)
    assert table.select("team", "Rows", "AvgP", "Rank range").rows() == [
        ("beta", "12", "0.800 °", "2"),
        ("alpha", "40", "0.440", "1"),
    ]


@pytest.mark.parametrize("share", [1, 0.5])
def test_empty_outputs_count_in_step_with_the_others(scored, share):
    rows = make_rows(("en",), size=20)
    scored.write("test.tsv", tsv(rows))
    scored.submit(
        "half", [(s, o * (at % 2), lang) for at, (s, o, lang) in enumerate(answers(rows, "half"))]
    )
    scored.call(
        "annotate", "--annotator", "ann", "--per-item", "1", "--team", "half", "--controls", "0"
    )
    folder = scored.root / "annotation/round1"
    send_back(folder, "ann", filled_rows(folder, "ann", lambda _: (1, 1, 1))[: 1 + int(10 * share)])
    scored.configure(human_labels="annotation/round1")
    scored.update()
    assert scored.table("human/summary.csv").select("rows", "j").row(0) == (20 * share, 0.125)


def test_nobody_escapes_being_left_out_by_another_name(dealt, labels):
    header, *rows = filled_rows(dealt.round, "bob", labels, 1)
    send_back(dealt.round, "bob", [header, *([*row[:-1], "Bob"] for row in rows)])
    dealt.configure(annotation={"leave_out": "bob"})
    dealt.update()
    assert dealt.table("human/leaderboard.csv").is_empty()
    (dealt.round / "answers/bob.xlsx").unlink()
    together = [task for name in PEOPLE for task in as_export(dealt, name, labels, 7)]
    dealt.write(
        "annotation/round1/answers/all.json.gz", gzip.compress(json.dumps(together).encode())
    )
    assert "no answer is by 'bob'. Choose from: user 7" in dealt.update(code=1).text


def test_a_later_round_on_a_changed_output_takes_its_place(dealt, labels):
    all_answer(dealt, labels)
    rows = dealt.table("segments.parquet").filter(team="beta").select("source", "output", "lang")
    dealt.submit(
        "beta", [(source, f"{output} again", lang) for source, output, lang in rows.rows()]
    )
    dealt.call("annotate", "next", "--annotator", "ann", "--per-item", "1", "--team", "beta")
    dealt.configure(human_labels=["annotation/round1", "annotation/next"])
    dealt.update()
    assert english(dealt) == ENGLISH
    folder = dealt.root / "annotation/next"
    send_back(folder, "ann", filled_rows(folder, "ann", lambda _: (1, 1, 1)))
    dealt.update()
    assert english(dealt) == ENGLISH | {"beta": 1}


def test_a_table_of_labels_keeps_the_plain_mean_of_its_lines(scored):
    (row, *_), votes = answers(make_rows(), "alpha"), (("p", 1), ("p", 1), ("q", 0))
    scored.write(
        "labels.tsv", tsv([("alpha", *row, who, 1, sim, 1) for who, sim in votes], SINGLE_ANSWERS)
    )
    scored.configure(human_labels="labels.tsv")
    scored.update()
    assert scored.table("human/summary.csv")["sim"].item() == pytest.approx(2 / 3)
    scored.configure(annotation={"scale": [0, 100]})
    assert "No answer in labels.tsv is above 1" in scored.update(code=1).text


@pytest.mark.parametrize("form", ["xlsx", "csv"])
def test_a_sheet_that_was_sorted_with_its_header_is_read_whole(dealt, labels, form):
    title = (
        ["Round 1", "by Ann", "March", "done", "mostly", *[""] * 4] if form == "xlsx" else ["Ann"]
    )
    sent = {}
    for name, above in {"ann": 12, "bob": 40, "cy": 1_000}.items():
        header, *sent[name] = filled_rows(dealt.round, name, labels)
        mixed = [title, *sent[name][:above], header, *sent[name][above:]]
        if form == "xlsx":
            send_back(dealt.round, name, mixed)
        else:
            dealt.write(f"annotation/round1/answers/{name}.csv", tsv(mixed, None, ";"))
    dealt.update()
    for name, rows in sent.items():
        person = dealt.table("human/annotators.csv").filter(annotator=name)
        assert person.select("items", "done", "controls_right").row(0) == (len(rows), len(rows), 1)
        first = dealt.table("human/answers.csv").filter(annotator=name, item=rows[0][0])
        assert first["line"][0] == 2


def signed(rows, name):
    return [rows[0], *([*row[:-1], name] for row in rows[1:])]


@pytest.mark.parametrize("names", [["ann.", "ANN "], ["Ann Smith"]])
def test_a_second_copy_under_another_name_is_the_same_person(dealt, labels, names):
    rows = filled_rows(dealt.round, "ann", labels)
    send_back(dealt.round, "first", rows)
    for at, name in enumerate(names):
        send_back(dealt.round, f"copy{at}", signed(rows, name))
    dealt.update()
    assert list(dealt.table("human/annotators.csv")["annotator"]) == list(PEOPLE)
    assert dealt.table("human/agreement.csv").is_empty()  # Nobody agrees with herself.
    is_noted = "renamed_annotator" in dealt.table("findings.csv")["code"]
    assert is_noted == (names == ["Ann Smith"])
    dealt.configure(annotation={"leave_out": "ann"})
    dealt.update()
    assert dealt.table("human/leaderboard.csv").is_empty()


def test_a_name_that_the_key_cannot_settle_is_refused(dealt, labels):
    rows = filled_rows(dealt.round, "ann", labels)
    send_back(dealt.round, "ann", signed(rows, "dee"))
    assert "was not dealt to dee" in dealt.update(code=1).text
    items = key_of(dealt.round)["items"]
    german = next(row for row in rows[1:] if row[7] == "de" and items[row[0]]["written_by"])
    send_back(dealt.round, "ann", signed([rows[0], german], "Eve"))
    message = "row 2: 'Annotator' is 'Eve', who is not in key.json. Write the name that the sheet"
    assert f"{message} was dealt to: ann, bob, cy." in dealt.update(code=1).text


def test_what_is_clearly_no_sheet_is_passed_over_with_a_note(dealt, labels):
    all_answer(dealt, labels)
    code = next(iter(key_of(dealt.round)["items"]))
    others = {
        "mail.txt": f'Hi, here it is. Item {code} was "odd, I think.\nAnn\n'.encode(),
        "hours.csv": b"annotator,hours\nann,3\n",
        "settings.json": b'{"theme": "dark"}',
        "photo.png": b"\x89PNG\r\n\x1a\n\0\0",
    }
    for name, data in others.items():
        dealt.write(f"annotation/round1/answers/{name}", data)
    send_back(dealt.round, "invoice", [["Hours", "3"]])
    dealt.update()
    assert english(dealt) == ENGLISH
    (note,) = dealt.table("findings.csv").filter(code="ignored_files").rows(named=True)
    assert note["severity"] == "note" and "answers/mail.txt" in note["message"]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("ann.txt", lambda rows: tsv(rows[1:], None), "has no header"),
        ("ann.csv", lambda rows: tsv(rows[1:2], None, ","), "has no header"),
        ("ann.csv", lambda rows: tsv([row[1:] for row in rows], None, ","), "no column 'item'"),
        ("ann.csv", lambda rows: b"", "is empty"),
        ("ann.xlsx", lambda rows: b"PK\x03\x04 cut off", "damaged"),
        ("ann.json", lambda rows: b'[{"data": {"it', "damaged"),
    ],
)
def test_a_damaged_sheet_is_still_an_error(dealt, labels, name, damage, message):
    data = damage(filled_rows(dealt.round, "ann", labels))
    dealt.write(f"annotation/round1/answers/{name}", data)
    said = dealt.update(code=1).text
    assert f"answers/{name}" in said and message in said


def test_a_removed_team_leaves_the_human_board(dealt, labels):
    all_answer(dealt, labels)
    (dealt.root / "submissions/twin.tsv").unlink()
    assert "no submission is named twin" in dealt.update().text
    naming = {name for name, data in dealt.published().items() if "twin" in str(data)}
    assert naming == {"findings.csv", "report.html"}  # They have the warning.
    assert dealt.table("human/leaderboard.csv").filter(team="alpha")["en"][0] == pytest.approx(
        FLUENT
    )


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_round_that_nobody_has_answered_is_published_without_a_librarys_warning(dealt):
    shutil.rmtree(dealt.results)
    assert "No output has all its human labels yet." in dealt.update().text
    assert (dealt.results / "meta_eval/labels.svg").is_file()
