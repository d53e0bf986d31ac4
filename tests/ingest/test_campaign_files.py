"""How a campaign reads its label tables, its patterns and a file that has two roles."""

from pathlib import Path

import polars as pl
import pytest
from support.campaigns import Campaign
from support.tables import tsv

from detoxeval.campaign.reading import PhaseReader
from detoxeval.config.schema import Reading
from detoxeval.core.errors import InputError
from detoxeval.human.config import Scales
from detoxeval.ingest.labels import read_labels
from detoxeval.ingest.uploads import File
from detoxeval.workspace.folder import Workspace, read_campaign

CASES = Path(__file__).with_name("cases")
FIVE = Scales.model_validate([1, 5])
QUESTION = (CASES / "labels_header.csv").read_text().split(",")[2]
NAMES = {"toxic_sentence": "comment", "output": "value", "team": "variable"}


def case(name):
    return File(name, (CASES / name).read_bytes())


def read_phase(campaign):
    config = read_campaign(campaign.root)
    return PhaseReader(Workspace(campaign.root), config, next(iter(config.phases))).read()


@pytest.fixture
def campaign(tmp_path):
    made = Campaign.create(tmp_path / "campaign", teams=())
    made.write("en.src", case("src.txt").data)
    made.configure(test_set="{lang}.src", language="en")
    return made


def test_a_label_tables_missing_columns_are_named():
    missing = "no column 'neutral_sentence', 'toxic_sentence', 'team'. Its header is '_unit_id'"
    with pytest.raises(InputError, match=missing):
        read_labels([case("labels_header.csv")], Reading(language="en"), [], FIVE)
    with pytest.raises(InputError, match="fluency_score: NAME"):
        read_labels([case("labels_header.csv")], Reading(language="en", columns=NAMES), [], FIVE)


def test_of_two_ids_the_plain_one_is_read():
    labels = read_labels([case("labels_two_ids.csv")], Reading(language="en"), [], FIVE)
    assert labels.height == 12 and labels.select("sta", "sim", "fl").row(0) == (1, 0.75, 1)


def test_answers_may_be_true_and_false():
    rows = [("a", f"rude {cell}", "kind", "ann", cell) for cell in ("true", "FALSE", "yes")]
    file = File("l.tsv", tsv(rows, ("team", "src", "output", "worker", "same")))
    reading = Reading(language="en", columns={"annotator": "worker", "content_score": "same"})
    labels = read_labels([file], reading, [])
    assert labels.select("annotator", "sim").rows() == [("ann", 1), ("ann", 0), ("ann", 1)]


def test_one_question_under_other_names_is_published(campaign):
    campaign.write("submissions/mine.txt", case("out.txt").data)
    campaign.write("labels.csv", case("labels_header.csv").data)
    columns = NAMES | {"fluency_score": QUESTION}
    campaign.configure(human_labels="labels.csv", annotation={"scale": [1, 5]}, columns=columns)
    printed = campaign.update().text
    answers = pl.read_csv(campaign.results / "human/answers.csv")
    assert answers["fl"].to_list() == [0.75] * 12 and answers["sta"].count() == 0
    assert "so its rows have no J" in printed and "unused_setting" not in printed


def test_a_submission_is_not_the_test_sets_references(campaign):
    for name in ("log_old.jsonl", "log_new.jsonl"):
        campaign.write(f"submissions/{name}", case(name).data)
    campaign.configure(test_set="submissions/log_old.jsonl")
    with pytest.raises(InputError, match=r"log_old\.jsonl would be the references"):
        read_phase(campaign)
    campaign.configure(columns={"reference": "none"})
    phase = read_phase(campaign)
    assert (phase.referenced, phase.findings, len(phase.scored)) == ([], [], 2)


def test_a_checkpoint_that_is_still_arriving_is_named(campaign):
    for name in ("500.txt", "1000.txt.part"):
        campaign.write(f"out/bold/{name}", case("out.txt").data)
    campaign.configure(submissions="out/{method}/{checkpoint}.txt")
    printed = campaign.update().text
    assert "warning unmatched_paths" in printed and "out/bold/1000.txt.part" in printed


def test_rows_that_were_sorted_above_their_header_are_not_taken_for_a_title(campaign):
    header, *rows = (campaign.root / "test.tsv").read_bytes().splitlines(keepends=True)
    campaign.write("test.tsv", b"".join([*rows[:5], header, *rows[5:]]))
    campaign.configure(test_set="test.tsv")
    assert "the header is in line 6, below what looks like 5 rows" in campaign.update(code=1).text
