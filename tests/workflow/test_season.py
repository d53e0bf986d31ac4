"""An organiser's season on the real submissions and human labels of 2024, with fake models."""

import shutil
import subprocess
from random import Random

import polars as pl
import pytest
from support.annotators import filled_rows, key_of, send_back
from support.campaigns import Campaign
from support.optional import unavailable

LANGUAGES = ["de", "en"]
PEOPLE = ("ann", "bob", "cy", "dee", "eve")


def read(path):
    return pl.read_csv(path, separator="\t", infer_schema=False)


def write(campaign, frame):
    campaign.write("test.tsv", frame.write_csv(separator="\t").encode())


@pytest.fixture
def season(shared, tmp_path):
    campaign, data = Campaign.create(tmp_path / "campaign", teams=()), shared / "data/clef2024"
    shutil.copy(data / "test.tsv", campaign.root)
    shutil.copytree(data / "submissions", campaign.root / "submissions", dirs_exist_ok=True)
    campaign.configure(statistics={"trials": 1_000, "consensus_seconds": 1})
    return campaign


@pytest.mark.latex
@pytest.mark.workflow
def test_from_the_submissions_to_a_pdf_with_both_leaderboards(season, shared):
    if not shutil.which("pdftotext"):
        unavailable("No pdftotext on the PATH.")
    published_labels = shared / "data/clef2024/human_labels.tsv"
    season.configure(human_labels=str(published_labels))
    season.update()
    published = pl.read_csv(shared / "golden/clef2024_human_leaderboard.tsv", separator="\t")
    ours = season.table("human/leaderboard.csv").rename({"AvgP": published.columns[1]})
    both = published.join(ours, on="team")
    assert both.height == 14
    for column in published.columns[1:]:
        assert (both[column] - both[f"{column}_right"].fill_null(0)).abs().max() <= 0.005 + 1e-9
    truth = {
        (team, row): labels
        for team, row, *labels in season.table("human/segments.parquet")
        .select("team", "row", "sta", "sim", "fl")
        .rows()
    }
    before = season.table("findings.csv").filter(pl.col("severity") == "error")
    season.call("freeze", "announced")

    # A correction, an exclusion and a subset.
    row, source = pl.int_range(pl.len()), pl.col("toxic_sentence")
    changed = read(season.root / "test.tsv").with_columns(
        toxic_sentence=pl.when(row == 7).then(source + " (mended)").otherwise(source),
        was=pl.when(row == 7).then(source),
        bad=row.is_in([3, 350]),
        length=pl.when(source.str.len_chars() > 60).then(pl.lit("long")).otherwise(pl.lit("short")),
    )
    write(season, changed)
    season.configure(earlier_sources="was", exclude="bad", subsets=["length"], human_labels=None)
    outcome = season.update()
    assert [len(outcome.computed(kind)) for kind in ("classifier", "embedder")] == [1, 1]
    findings = season.table("findings.csv")
    assert (
        findings.filter(severity="error").height == before.height
        and "unknown_rows" not in findings["code"]
    )
    differences = season.call("freeze", "announced", "--diff", code=1)
    assert (
        "2 test rows excluded: 3, 350." in differences and "1 test row corrected: 7." in differences
    )
    sizes = [
        season.table(f"subsets/length/{value}/summary.csv")["rows"].sum()
        for value in ("long", "short")
    ]
    assert sum(sizes) == season.table("segments.parquet").height

    # Five people. Four answer as the crowd did, but for some slips, and one at random.
    people = [word for name in PEOPLE for word in ("--annotator", f"{name}={','.join(LANGUAGES)}")]
    season.call("annotate", *people, "--rows", "30")
    folder = season.root / "annotation/round1"

    def labels(item):
        known = (truth[key] for key in map(tuple, item["written_by"]) if key in truth)
        sta, sim, fl = next(known, (1, 1, 1))
        return round(2 * sta) / 2, round(sim), round(fl)

    for name in PEOPLE:
        rows = filled_rows(folder, name, labels, slips=1 if name == "cy" else 0.15)
        send_back(folder, name, rows[: Random(name).randrange(len(rows) // 2, len(rows))])
    season.configure(human_labels="annotation/round1")
    season.update()
    assert list(season.table("human/annotators.csv").filter("suspect")["annotator"]) == ["cy"]
    alpha = season.table("human/agreement.csv")["alpha"]

    season.configure(annotation={"leave_out": ["cy"]})
    shown = season.run("pdf").text
    assert "does not fit" not in shown and "at random" not in shown
    assert (season.table("human/agreement.csv")["alpha"] > alpha).all()
    items = key_of(folder)["items"].values()
    meant = [(team, row, labels(item)[1]) for item in items for team, row in item["written_by"]]
    meant = pl.DataFrame(meant, ["team", "row", "meant"], orient="row")
    found = season.table("human/segments.parquet").join(meant, ["team", "row"])
    assert found.select(pl.corr("sim", "meant")).item() > 0.8
    printed = subprocess.check_output(
        ["pdftotext", season.results / "pdf/ceur.pdf", "-"], text=True
    )
    for title in ("Automatic metrics under", "Human evaluation: J", "AvgP by length"):
        assert title in " ".join(printed.split())
