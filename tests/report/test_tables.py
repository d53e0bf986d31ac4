import csv
import io
import re
from itertools import pairwise

import polars as pl
import pytest
from markdown_it import MarkdownIt
from support.synthetic import ALL_LANGUAGES, JUDGE, noisy, roster, standings

from detoxeval.report import latex, plain, tables
from detoxeval.report.text import latex as escaped
from detoxeval.standings.analysis import Analysis


def leaderboard(found, group="AvgP"):
    return tables.leaderboard_table(Analysis(found, {}, {}), found.rankings[group])


def of_values(values, listed=None):
    return leaderboard(standings({team: {"en": [j]} for team, j in values.items()}, listed))


def rows_of(table):
    """The cells of the bare tabular's lines."""
    lines = latex.bare(table).decode().partition(r"\midrule")[2].splitlines()
    return [line.removesuffix(r" \\").split(" & ") for line in lines if line.endswith(r"\\")]


@pytest.mark.parametrize("group", ["AvgP", "AvgNP"])
def test_the_papers_cells_give_back_its_averages_and_its_order(shared, group):
    paper = pl.read_csv(shared / "golden/pan2025_tables_5_6.tsv", separator="\t").rows(named=True)
    found = standings({own["team"]: {lang: [own[lang]] for lang in ALL_LANGUAGES} for own in paper})
    printed = {own["team"]: own[group] for own in paper}
    assert dict(found.leaderboard.select("team", group).rows()) == pytest.approx(printed, abs=0.001)
    table = leaderboard(found, group)
    order = [line.team for line in table.lines]
    assert len(order) == 21
    # Cells of three decimals cannot order averages that are closer than their rounding.
    assert all(printed[higher] > printed[lower] - 0.001 for higher, lower in pairwise(order))
    podium = [team for team in order if table.columns[0].cell(team).leading]
    assert set(podium) == set(sorted(printed, key=printed.get)[-4:-1])


def test_bold_underline_ties_and_those_who_do_not_compete():
    values = {"Human References": 0.9, "out": 0.85, "a": 0.8, "b": 0.8, "baseline_c": 0.7, "d": 0.6}
    table = of_values(values, roster(out={"status": "disqualified", "name": "Out"}))
    assert [row[:2] for row in rows_of(table)] == [
        [r"\rowcolor{green!15}{Human References}$^\ast$", "0.900"],
        [r"{Out}$^\ddagger$", "0.850"],
        ["{a}", r"\underline{\textbf{0.800}}"],
        ["{b}", r"\underline{\textbf{0.800}}"],
        [r"\rowcolor{gray!15}\textit{baseline\_c}", r"\textbf{0.700}"],
        ["{d}", "0.600"],
    ]


def test_averages_that_differ_only_by_float_rounding_tie():
    table = leaderboard(standings({"a": {"en": [0.1], "de": [0.2]}, "b": {"en": [0.3], "de": [0]}}))
    assert [row[1] for row in rows_of(table)] == [r"\underline{\textbf{0.150}}"] * 2


def test_a_fourth_decimal_separates_leading_values_and_keeps_the_column_sorted():
    values = [0.6852, 0.6850, 0.6754, 0.6748, 0.6746, 0.5012, 0.5008]
    column = of_values({f"t{at}": value for at, value in enumerate(values)}).columns[0]
    texts = [cell.text for cell in column.cells.values()]
    assert texts == ["0.6852", "0.6850", "0.6754", "0.6748", "0.6746", "0.501", "0.501"]


def test_a_line_is_drawn_between_clusters_only():
    scores = noisy({"a": 0.8, "b": 0.5, "c": 0.2})
    text = latex.bare(leaderboard(standings(scores | {"b2": scores["b"]}))).decode()
    assert re.findall(r"midrule\n\{(\w+)", text) == ["a", "b", "c"]


def test_the_appendix_has_a_block_for_each_source_and_is_sorted_by_the_last():
    automatic = standings(noisy({"a": 0.8, "b": 0.5, "unjudged": 0.9}) | {"absent": {}})
    judge = standings(noisy({"a": 0.2, "b": 0.6}), source=JUDGE)
    alone = tables.appendix_table([automatic], "en")
    assert [line.team for line in alone.lines] == ["unjudged", "a", "b"]
    table = tables.appendix_table([automatic, judge], "en")
    assert [row[0] for row in rows_of(table)] == ["{b}", "{a}", "{unjudged}"]
    assert rows_of(table)[2][5:] == ["--"] * 4
    text = latex.bare(table).decode()
    assert r"\multicolumn{4}{c}{Automatic metrics} & \multicolumn{4}{c}{Judge}" in text
    assert "Team & FL & SIM & STA & J & FL & SIM & STA & J" in text and JUDGE.signature in text


def test_only_the_ranked_run_of_a_team_is_in_the_paper():
    runs = roster("best", r1={"run_of": "Acme"}, r2={"run_of": "Acme"})
    found = standings(noisy({"r1": 0.3, "r2": 0.6}), runs)
    ranks = tables.ranking_table(Analysis(found, {}, {}), found.rankings["AvgP"])
    for table in (leaderboard(found), ranks, tables.appendix_table([found], "en")):
        assert [(line.team, line.name) for line in table.lines] == [("r2", "Acme")]


@pytest.mark.parametrize(("venue", "above"), [("ceur", True), ("acl", False)])
def test_the_caption_is_where_the_venue_wants_it_and_has_the_signature(venue, above):
    text = latex.floats(
        {"leaderboard_AvgP": of_values({"a": 0.5})}, latex.VENUES[venue], "dev:"
    ).decode()
    assert (text.index(r"\caption") < text.index(r"\begin{tabular}")) == above
    for part in ("protocol:pan2025+modified", "fluency:8c9d0e1f", "tab:dev:leaderboard_AvgP"):
        assert part in text


def test_markdown_and_csv_show_the_same_digits_and_keep_names_as_text():
    name = "=a|b <i>*c*</i> [d](e)"
    table = leaderboard(standings({name: {"en": [0.5], "de": [0.25]}, "half": {"en": [0.1]}}))
    page = MarkdownIt().enable("table").render(plain.as_markdown([table]).decode())
    cells = re.findall(r"<td[^>]*>(.*)</td>", page)
    assert cells[:2] == ["=a|b &lt;i&gt;*c*&lt;/i&gt; [d](e)", "<ins><strong>0.375</strong></ins>"]
    rows = csv.DictReader(io.StringIO(plain.as_csv(table).decode()))
    digits = [(row["team"], row["AvgP"], row["DE"]) for row in rows]
    assert digits == [(f"'{name}", "0.375", "0.250"), ("half", "0.050", "")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("Dvořák", r"Dvo\v{r}\'{a}k"), ("Команда", "Komanda"), ("a--b％", r"a-{}-b\%")],
)
def test_names_need_no_font_beyond_latexs_own(name, expected):
    assert escaped(name) == expected
