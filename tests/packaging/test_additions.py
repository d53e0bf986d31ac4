"""The table and the assessment of docs/extending.md, each added by its one line."""

import re
import tomllib
from pathlib import Path

import pytest
from support.pages import content, parts_of

from detoxeval.campaign import assessments
from detoxeval.report import files

CHECKOUT = Path(__file__).parents[2]


def defined_in(path, old="", new=""):
    page = (CHECKOUT / "docs/extending.md").read_text()
    (code,) = re.findall(rf"^# src/detoxeval/{path}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    exec(code.replace(old, new), names := {"__name__": __name__})
    return names


@pytest.fixture
def added(monkeypatch):
    monkeypatch.setitem(files.TABLES, "gaps", defined_in("report/gaps.py")["gaps_table"])
    assessments.ASSESSMENTS.append(defined_in("assessments/weak_rows.py")["WeakRows"])
    yield
    assessments.ASSESSMENTS.pop()


def test_both_are_published(scored, added):
    scored.update()
    ranking = scored.table("statistics/ranking.csv").filter(column="AvgP").drop_nulls("rank")
    gaps = scored.table("tables/csv/gaps_AvgP.csv").drop_nulls("Gap")
    assert list(gaps["Gap"]) == pytest.approx(
        list(ranking["value"][0] - ranking["value"]), abs=5e-4
    )
    weak = scored.table("weak_rows.csv")
    leader = scored.table("segments.parquet").filter(team=ranking["team"][0])
    assert weak["j"][0] == pytest.approx(leader["j"].min())
    titles = {
        part.get("title") for part in parts_of(content(scored.results / "public/report.html"))
    }
    assert {"Weak rows", "Gaps"} <= titles


def test_the_assessment_finds_a_methods_runs(scored, added):
    scored.write("teams.csv", b"team,run_of\nalpha,ours\nbeta,ours\n")
    scored.configure(teams="teams.csv", rank_runs="mean")
    scored.update()
    assert set(scored.table("weak_rows.csv")["team"]) == {"alpha", "beta"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"weak_rows"', '"automatic"', "Automatic and WeakRows both have the key 'automatic'"),
        ("weak_rows.csv", "summary.csv", "Automatic and WeakRows both have the file summary.csv"),
        ("weak_rows.csv", "run.json", "A run and WeakRows both have the file run.json"),
    ],
)
def test_a_name_that_is_taken_is_refused(scored, monkeypatch, old, new, message):
    kind = defined_in("assessments/weak_rows.py", old, new)["WeakRows"]
    monkeypatch.setattr(assessments, "ASSESSMENTS", [*assessments.ASSESSMENTS, kind])
    assert message in scored.update(code=1).text


def test_so_is_a_tables(scored, monkeypatch):
    monkeypatch.setitem(files.TABLES, "methods", files.TABLES["ranking"])
    assert "Two tables would both be written to tables/" in scored.update(code=1).text


def test_the_import_contracts_hold_the_architectures_two_paths():
    page = (CHECKOUT / "docs/architecture.md").read_text()
    steps = [path.replace("/", ".") for path in re.findall(r"^\| \d \| `(.*?)\.py`", page, re.M)]
    contracts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["importlinter"]
    paths = [each["layers"] for each in contracts["contracts"] if "No step" in each["name"]]
    assert steps == [step for layers in paths for step in reversed(layers)]
