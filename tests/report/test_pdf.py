"""Compiled by the real pdflatex, which CI installs."""

from operator import itemgetter

import pytest
from support.synthetic import ALL_LANGUAGES, JUDGE, noisy, roster, standings

from detoxeval.core.errors import DetoxevalError
from detoxeval.report import tables
from detoxeval.report.figures import standings_figures
from detoxeval.report.files import TABLES, table_files
from detoxeval.report.latex import VENUES, compile_tables
from detoxeval.standings.analysis import Analysis, movements_between

AWKWARD = [
    *("Human References", "baseline_100%_$delete$", r"\input{missing}", "{b} & #1 ^~", "[1]*"),
    *(
        "(round)",
        "<a|b>",
        '"quoted" `tick\' !`',
        "Команда Ёж",
        "团队名称",
        "ቡድን",
        "فريق",
        "🚀 team",
    ),
    *("Þórður Łukasz Şahin Nguyễn ąę", "line\nbreak", "W" * 70, "m" * 45, "--dash–en—em"),
    "sorted_qwen2_tr_vanilla_paradetox_multi_prompt_338_it__lr_2e-6",
    "The Very Long Name of a Joint Team from Several Universities and One Company",
]


def many(names, count, languages=ALL_LANGUAGES, seed=0):
    teams = [*names, *(f"Team number {at}" for at in range(count - len(names)))]
    levels = {team: 0.85 - 0.6 * at / count for at, team in enumerate(teams)}
    return noisy(levels, languages, rows=12, seed=seed, spread=0.03)


def compiled(folder, documents, venue):
    paths = []
    for document, made in documents.items():
        named = {f"{document}_{at}": itemgetter(at) for at in range(len(made))}
        render = table_files(document, named, "test:pan2025-paper:")[
            f"tables/{venue.folder}{document}.tex"
        ]
        paths.append(folder / f"{document}.tex")
        paths[-1].write_bytes(render(made))
    return compile_tables(paths, venue)


@pytest.fixture(
    scope="module",
    params=[AWKWARD, ["baseline_backtranslation"], []],
    ids=["odd", "plain", "short"],
)
def documents(request):
    listed = roster(**{"[1]*": {"status": "late"}, "W" * 70: {"status": "disqualified"}})
    automatic = standings(many(request.param, 35), listed)
    judge = standings(many(request.param, 35, seed=1), listed, source=JUDGE)
    analysis = Analysis(automatic, {}, movements_between(judge, automatic))
    by_ranking = {
        f"{kind}_{column}": [make(analysis, ranking)]
        for kind, make in TABLES.items()
        for column, ranking in automatic.rankings.items()
    }
    return by_ranking | {
        "appendix": [tables.appendix_table([automatic], lang) for lang in ALL_LANGUAGES[:-2]],
        "both": [tables.appendix_table([automatic, judge], lang) for lang in ALL_LANGUAGES[-2:]],
    }


@pytest.mark.latex
@pytest.mark.parametrize("venue", VENUES)
def test_35_teams_fit_the_page(documents, venue, tmp_path):
    assert compiled(tmp_path, documents, VENUES[venue]).overflows == []
    if max(len(line.name) for line in documents["leaderboard_AvgP"][0].lines) < 30:
        assert "Continued" not in (tmp_path / "leaderboard_AvgP.tex").read_text()


@pytest.mark.latex
def test_nine_languages_stay_one_table_with_a_fourth_decimal_in_every_column(tmp_path):
    levels = {"first": 0.8003, "second": 0.8001, AWKWARD[-2]: 0.5}
    found = standings(noisy(levels, ALL_LANGUAGES, rows=1, spread=0))
    documents = {
        "close": [tables.leaderboard_table(Analysis(found, {}, {}), found.rankings["AvgP"])]
    }
    assert compiled(tmp_path, documents, VENUES["ceur"]).overflows == []
    text = (tmp_path / "close.tex").read_text()
    assert (text.count("0.8003"), text.count(r"\caption")) == (10, 1)


@pytest.mark.latex
def test_a_table_too_long_and_too_wide_is_continued_and_loses_no_cell(tmp_path):
    found = standings(many([], 120), groups={"All_15": ALL_LANGUAGES})
    documents = {
        "wide": [tables.leaderboard_table(Analysis(found, {}, {}), found.rankings["All_15"])]
    }
    assert compiled(tmp_path, documents, VENUES["ceur"]).overflows == []
    text = (tmp_path / "wide.tex").read_text()
    lines = [line for line in text.splitlines() if line.startswith("{Team")]
    assert sum(line.count(" & ") for line in lines) == 120 * 16 and "Continued" in text


@pytest.mark.latex
def test_an_overflow_is_reported_and_an_error_is_raised(tmp_path):
    path = tmp_path / "table.tex"
    path.write_text(r"\noindent\rule{30cm}{1pt}\begin{table}\rule{1pt}{40cm}\end{table}")
    first = compile_tables([path], VENUES["ceur"])
    assert len(first.overflows) == 2 and first.pdf == compile_tables([path], VENUES["ceur"]).pdf
    path.write_text(r"\nonsense")
    with pytest.raises(DetoxevalError, match="Undefined control sequence"):
        compile_tables([path], VENUES["ceur"])


def test_without_latex_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DetoxevalError, match="texlive"):
        compile_tables([], VENUES["ceur"])


@pytest.mark.filterwarnings("error")
def test_figures_take_any_name_and_are_the_same_each_time():
    found = standings(
        noisy({r"$\bad$ 团队": 0.7, "baseline_b": 0.4}) | {"half": {"en": [0.5] * 60}}
    )

    def drawn():
        return {name: draw(found) for name, draw in standings_figures(["AvgP"], "p").items()}

    files = drawn()
    names = ("heat_map", "trade_off_AvgP", "who_beats_whom_AvgP")
    assert set(files) == {f"{name}.{form}" for name in names for form in ("pdf", "svg")}
    assert b"TuanDui" in files["heat_map.svg"] and files == drawn()
