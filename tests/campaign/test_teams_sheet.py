import pytest
import xlsxwriter

from detoxeval.campaign.teams_sheet import read_teams_sheet
from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError
from detoxeval.standings.roster import Entrant

TEAMS = {"alpha", "Beta Team", "2025", "cafe\u0301"}
ROWS = [
    ["Team", "Display name", "Status", "Run of", "Declared"],
    ["alpha", "Älpha, Inc.", "Late", "", ""],
    [2025, "", "", "Acme", True],
    ["café", "", "ranked", "Acme", False],
]
EXPECTED = {
    "alpha": Entrant(name="Älpha, Inc.", status="late"),
    "2025": Entrant(run_of="Acme", declared=True),
    "cafe\u0301": Entrant(run_of="Acme"),
}


def read(tmp_path, text, rule="all", encoding="utf-8"):
    (tmp_path / "teams.csv").write_bytes(text.encode(encoding))
    return read_teams_sheet(tmp_path / "teams.csv", TEAMS, rule, Limits())


@pytest.mark.parametrize(("delimiter", "encoding"), [(";", "utf-8-sig"), ("\t", "utf-16")])
def test_a_sheet_as_a_spreadsheet_saves_it(tmp_path, delimiter, encoding):
    lines = ["Our teams", "", *(delimiter.join(map(str, row)) for row in ROWS), delimiter * 4]
    sheet = read(tmp_path, "\r\n".join(lines), "declared", encoding)
    assert (sheet.roster.entrants, sheet.findings) == (EXPECTED, [])


def test_a_quoted_comma_before_an_empty_last_cell(tmp_path):
    sheet = read(tmp_path, 'team,name,run_of\nalpha,"A, B",\n')
    assert sheet.roster.entrants == {"alpha": Entrant(name="A, B")}


def test_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "teams.xlsx") as workbook:
        workbook.add_worksheet("Notes").write(0, 0, "Nothing here")
        worksheet = workbook.add_worksheet("Teams")
        for at, row in enumerate(ROWS):
            worksheet.write_row(at, 0, row)
    sheet = read_teams_sheet(tmp_path / "teams.xlsx", TEAMS, "all", Limits())
    assert sheet.roster.entrants == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column 'team'"),
        ("who,name\nalpha,A", "no column 'team'"),
        ("team,staus\nalpha,late", "line 1: there is no column 'staus'. Did you mean 'status'"),
        ("team,name,Name\nalpha,A,B", "two columns are 'name'"),
        ("team,status\nalpha,lat", "line 2: 'status' cannot be 'lat'. Did you mean 'late'"),
        ("alpha,late\nteam,status\n2025,", "line 1: a team stands above the header"),
        ("team,status\n,late", "line 2: 'team' is empty"),
        ("team,status\nalpha,\nalpha,late", "line 3: 'alpha' is listed already"),
        ("team,status\nbeta_team,late", "line 2: .* Did you mean 'Beta Team'"),
        ("team,status\nalpha.zip,late", "Did you mean 'alpha'"),
        ("team,name\nalpha,Beta Team", "would both be shown as 'Beta Team'"),
        ("team,name\nalpha,A,late", "line 2: 3 cells"),
        ('team,name\nalpha,"A\n2025,B', "line 2: a quotation mark opens a cell"),
        ("team,run_of\nalpha,Acme\n2025,ACME", "both 'ACME' and 'Acme'"),
        ("team,run_of\nalpha,Acme\n2025,Acme", "'Acme' has 0 declared runs"),
        ("team,run_of,declared\nalpha,Acme,yes\n2025,Acme,x", "'Acme' has 2 declared runs"),
    ],
)
def test_a_sheet_that_could_give_a_wrong_ranking_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, "declared")


def test_other_columns_and_rows_without_a_file_are_warnings(tmp_path):
    findings = read(tmp_path, "team,email\nalpha,a\nBeta Tean,b").findings
    assert [finding.code for finding in findings] == ["unused_columns", "unknown_team"]
    assert "Did you mean 'Beta Team'?" in findings[1].message


def test_runs_cannot_be_chosen_without_a_sheet(campaign):
    campaign.configure(rank_runs="best")
    assert "needs a teams sheet" in campaign.update(code=1).text
