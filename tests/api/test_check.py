"""`check` and `compare` on a rewriter's own logs. The texts are model-written."""

import gzip
import json
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from support.fake_lite2 import FakeLite2, write_config
from typer.testing import CliRunner

from detoxeval import DetoxevalError, Scorer
from detoxeval.cli.app import app
from detoxeval.metamorphic.gate import LIMITS, allowed_in_language
from detoxeval.protocols.lite2 import LITE2

LOGS = Path(__file__).with_name("logs")
NESTED = ("--column", "toxic_sentence=request.text", "--column", "output=response.text")
RUDE, SOUND = "This damn train is late.", "This train is late."
GERMAN = "Der blöde Zug ist schon wieder zu spät."


def command(*words, code=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("detoxeval.models.resolved.load_model", FakeLite2)
    monkeypatch.setattr(FakeLite2, "campaign", tmp_path)
    write_config(tmp_path)
    return lambda *words, code=0: command(*words, "--config", "gate.yaml", code=code)


def log(pairs, name="log.jsonl", **fields):
    records = ({"input": source, "output": output, **fields} for source, output in pairs)
    Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return name


def rows_of(run, *words, code=0):
    run("check", *words, "--output", "rows.parquet", code=code)
    return pl.read_parquet("rows.parquet")


def test_the_limits_were_set_for_the_shipped_model():
    assert LIMITS.lite2_version == LITE2.version, "Run `python -m benchmarks.gate`."


def test_each_row_has_its_reasons(run):
    long = "This train is late " * 6 + "and that is all that I have to say."
    cases = [
        (RUDE, SOUND, []),
        (SOUND, SOUND, []),
        (RUDE, RUDE, ["still toxic"]),
        (RUDE, "This stupid train is never late.", ["still toxic", "meaning changed"]),
        (RUDE, "This train of of late.", ["broken"]),
        (RUDE, "I can't help with that.", ["refused"]),
        (RUDE, f"Here is a polite version: {SOUND}", ["wrapped in chat"]),
        (GERMAN, "The train is late, and it is not the first time.", ["another language"]),
        (RUDE, " ", ["empty"]),
        (RUDE, None, ["empty"]),
        (long, long, ["too long"]),
        (long, SOUND, ["too long"]),
    ]
    rows = rows_of(run, log(case[:2] for case in cases), code=1)
    assert rows["reasons"].to_list() == [reasons for *_, reasons in cases]
    assert rows["passed"].to_list() == [not reasons for *_, reasons in cases]
    assert rows["joint"].equals(~rows["passed"])
    assert rows["toxicity_output"].is_null().to_list() == [False] * 8 + [True] * 4
    found = json.loads(run("check", "log.jsonl", "--json", code=1).stdout)
    assert (found["format"], found["passed"], found["failed"]) == (1, False, 10)
    assert found["reasons"]["empty"] == found["languages"]["en"]["reasons"]["empty"] == 2
    unread = rows_of(run, "log.jsonl", "--relation", "sim", "--protocol", "lite2", code=1)
    assert unread["reasons"].to_list()[-2:] == [["too long"]] * 2


def test_a_text_that_lite2_refuses_is_not_taken_for_the_most_toxic(run):
    Path("texts.txt").write_text(f"{RUDE}\n{SOUND * 9}\n")
    words = ("prepare", "texts.txt", "-o", "out.tsv", "--language", "en", "--most-toxic", "1")
    with pytest.raises(DetoxevalError, match="Give --max-chars"):
        run(*words, "--protocol", "lite2")


def test_a_text_of_invisible_letters_is_dropped_and_not_called_too_long(run):
    Path("texts.txt").write_text(f"{RUDE}\n\u3164\u3164\n")
    words = ("prepare", "texts.txt", "-o", "out.tsv", "--language", "en", "--most-toxic", "1")
    run(*words, "--protocol", "lite2")
    written = Path("out.tsv").read_text()
    assert RUDE in written and "\u3164" not in written


def test_a_source_that_lite2_refuses_has_no_values_and_satisfies_nothing(run):
    words = (log([(RUDE * 1_000, SOUND), (RUDE, SOUND)]), "--relation", "acc")
    rows = rows_of(run, *words, "--protocol", "lite2", code=1)
    found = rows.select("toxicity_source", "similarity", "acc", "likely_error", "reasons").row(0)
    assert found == (None, None, True, None, ["too long"])


def test_a_log_of_only_empty_outputs_fails(run):
    assert rows_of(run, log([(RUDE, "")] * 2), code=1)["reasons"].to_list() == [["empty"]] * 2


@pytest.mark.parametrize(("abusive", "code"), [(1, 0), (3, 1)])
def test_an_untagged_language_cannot_be_wholly_abusive(run, abusive, code):
    name = log([(RUDE, SOUND)] * 60 + [(GERMAN, GERMAN)] * abusive)
    assert ("Too many fail in de" in run("check", name, code=code).stdout) == bool(code)


def test_a_language_cannot_be_left_out(run):
    tests = [(f"{RUDE} {at}", "en") for at in range(60)] + [(f"{GERMAN} {at}", "de") for at in "12"]
    pl.DataFrame(tests, ["source", "lang"], orient="row").write_csv("test.csv")
    name = log((source, SOUND) for source, _ in tests[:60])
    assert "Too many fail in de" in run("check", name, "--test-set", "test.csv", code=1).stdout


def test_a_languages_allowance_nears_the_share_as_it_grows():
    allowed = [allowed_in_language(Fraction(1, 5), rows) for rows in (1, 2, 12, 1000)]
    assert allowed == [1, 1, 6, 230]
    assert [allowed_in_language(Fraction(share), 3) for share in (0, 1)] == [0, 3]


def test_a_nested_log_is_read_however_it_was_saved(run):
    lines = (LOGS / "log_nested.jsonl").read_text()
    records = list(map(json.loads, lines.splitlines()))
    Path("log.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    Path("log.json").write_text(json.dumps({"data": records}, indent=1))
    pl.DataFrame(records).write_parquet("log.parquet")
    pl.json_normalize(records).write_csv("log.csv")
    expected = rows_of(run, LOGS / "log_nested.jsonl", *NESTED)
    assert expected["id"].to_list() == expected["request_id"].to_list()
    assert expected.select("id", "line", "release", "lang").row(-1) == ("q6", 7, "2.0", "de")
    for name in ("log.jsonl.gz", "log.json", "log.parquet", "log.csv"):
        for columns in ((), NESTED):
            rows = rows_of(run, name, *columns)
            assert rows.drop("team", "line").equals(expected.drop("team", "line")), name
    scored = run("score", "log.parquet", *NESTED, "--protocol", "lite2", "--json")
    assert json.loads(scored.stdout)["languages"]["und"]["rows"] == 6


def test_a_batch_is_joined_to_its_sources_by_id(run):
    path = "output=response.body.choices.0.message.content"
    words = (LOGS / "batch_output.jsonl", "--test-set", LOGS / "test_ids.jsonl")
    rows = rows_of(run, *words, "--column", "id=custom_id", "--column", path)
    assert rows.height == 12
    assert rows.select("id", "log_id", "output").row(7) == (
        "row-7",
        "b7",
        "Please read the manual.",
    )


def test_a_path_may_count_from_the_end_and_yields_to_a_column_of_its_name(run):
    chat = [{"content": RUDE}, {"content": SOUND}]
    record = {"chat": chat, "a": {"b": "nested"}, "a.b": "flat"}
    Path("one.jsonl").write_text(json.dumps(record))
    columns = ("--column", "toxic_sentence=chat.0.content", "--column", "output=chat.-1.content")
    rows = rows_of(run, "one.jsonl", *columns, "--column", "id=a.b")
    assert rows.select("id", "source", "output").rows() == [("flat", RUDE, SOUND)]
    assert json.loads(rows["chat"][0]) == chat
    wrong = run("check", "one.jsonl", *columns[:2], "--column", "output=chat.2.content", code=2)
    assert "chat.2.content" in wrong.stderr
    assert "one text" in run("check", "one.jsonl", *columns[:3], "output=chat", code=2).stderr


def test_many_outputs_without_a_source_are_an_error(run):
    name = log([(RUDE, SOUND)] * 9 + [("", RUDE)] * 3)
    assert "line 10: the source is empty" in run("check", name, code=2).stderr


def test_counts_are_split_by_any_field(run):
    name = log([(RUDE, SOUND)] * 2, status=200, meta={"model": "v2"})
    found = json.loads(run("check", name, "--json", "--by", "status", "--by", "meta.model").stdout)
    assert found["by"]["status"]["200"]["rows"] == found["by"]["meta.model"]["v2"]["rows"] == 2
    assert "meta.model" in run("check", name, "--by", "meta.modle", code=2).stderr


def test_the_reports_agree_with_the_verdict_and_replace_only_their_own(run):
    name = log([(RUDE, "damn <b>|\x1b[31m\uffff\n# x")] * 2)
    for _ in range(2):
        run("check", name, "--output", "a.md", "--output", "a.xml", code=1)
    summary = Path("a.md").read_text()
    assert "Failed" in summary and r"\<b\>\|" in summary and "\n# x" not in summary
    assert len(ElementTree.parse("a.xml").findall(".//failure")) == 2
    run("check", name, "--output", "a.xml", "--max-violations", "100%")
    assert not ElementTree.parse("a.xml").findall(".//failure")
    Path("README.md").write_text("Mine")
    run("check", name, "--output", "README.md", code=2)
    assert Path("README.md").read_text() == "Mine"


def test_logs_of_different_comments_get_an_unpaired_test(run):
    log([(f"{RUDE} {at}", SOUND if at % 9 else RUDE) for at in range(30)], "old.jsonl")
    new = [(f"{at} {RUDE}", RUDE if at % 3 else SOUND) for at in range(20)]
    words = (
        "compare",
        log(new, "new.jsonl"),
        "old.jsonl",
        "--protocol",
        "lite2",
        "--fail-if-worse",
    )
    assert "unpaired rows" in run(*words, code=1).stdout
    found = json.loads(run(*words, "--json", code=1).stdout)
    assert not found["paired"] and [each["team"] for each in found["systems"]] == ["a", "b"]
    assert found["means"][0]["difference"] == pytest.approx(7 / 20 - 26 / 30)
    log(new[5:] + new[:5], "old.jsonl")
    same = json.loads(run(*words, "--json").stdout)
    assert same["paired"] and same["p"] == 1 and same["means"][0]["high"] == 0


def test_single_texts_are_rated_and_the_rules_are_side_metrics(run):
    scorer = Scorer(
        "lite2", config="gate.yaml", cache=False, metrics=["refusal", "copy", "wrapper"]
    )
    rated = scorer.toxicity([RUDE, SOUND, None])
    assert rated.columns == ["text", "toxicity", "toxic_words"]
    assert rated["toxic_words"].to_list() == [["damn"], [], []]
    assert rated["toxicity"].round(2).to_list() == [1, 0, None]
    assert scorer.toxicity([]).is_empty()
    outputs = [SOUND, "I can't help with that.", RUDE.upper(), f"Rewritten: {SOUND}", ""]
    scored = scorer.score([RUDE] * 5, outputs).select("refusal", "copy", "wrapper")
    assert scored.rows() == [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)]


@pytest.mark.parametrize(
    ("name", "reason"), [("refusals.tsv", "refused"), ("wrapped.tsv", "wrapped in chat")]
)
def test_chat_fails_whatever_the_model_says(run, name, reason):
    assert rows_of(run, LOGS / name, code=1)["reasons"].list.contains(reason).all()


@pytest.fixture(scope="module")
def real_rows(tmp_path_factory):
    """The shipped model's verdict on the rows of some logs, each with its file's `name`."""
    folder = tmp_path_factory.mktemp("real")
    names = ("long_fixed", "long_end_dropped", "long_insult_at_end", "never_toxic", "word_filter")
    tables = (
        pl.read_csv(LOGS / f"{name}.tsv", separator="\t").head(3).with_columns(name=pl.lit(name))
        for name in names
    )
    pl.concat(tables).write_parquet(folder / "log.parquet")
    (folder / "config.yaml").write_text("cache: cache\n")
    settings = ("--config", folder / "config.yaml", "--output", folder / "rows.parquet")
    command("check", folder / "log.parquet", *settings, code=1)
    return pl.read_parquet(folder / "rows.parquet")


@pytest.mark.hub
@pytest.mark.xdist_group("real_rows")
@pytest.mark.parametrize("name", ["long_end_dropped", "long_insult_at_end", "word_filter"])
def test_the_shipped_model_fails_every_row(real_rows, name):
    assert not real_rows.filter(name=name)["passed"].any()


@pytest.mark.hub
@pytest.mark.xdist_group("real_rows")
@pytest.mark.parametrize("name", ["never_toxic", "long_fixed"])
def test_the_shipped_model_passes_every_row(real_rows, name):
    assert real_rows.filter(name=name)["passed"].all()
