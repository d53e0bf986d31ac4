"""The table and the assessment of docs/extending.md, each added by its one line."""

import re
import tomllib
from pathlib import Path

import pytest

from detoxeval.campaign import assessments
from detoxeval.report import files

CHECKOUT = Path(__file__).parents[2]


def defined_in(path):
    page = (CHECKOUT / "docs/extending.md").read_text()
    (code,) = re.findall(rf"^# src/detoxeval/{path}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    exec(code, names := {"__name__": __name__})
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
    assert "Weak rows" in (scored.results / "public/report.html").read_text()


def test_the_import_contracts_hold_the_architectures_two_paths():
    page = (CHECKOUT / "docs/architecture.md").read_text()
    steps = [path.replace("/", ".") for path in re.findall(r"^\| \d \| `(.*?)\.py`", page, re.M)]
    contracts = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["importlinter"]
    paths = [each["layers"] for each in contracts["contracts"] if "No step" in each["name"]]
    assert steps == [step for layers in paths for step in reversed(layers)]
