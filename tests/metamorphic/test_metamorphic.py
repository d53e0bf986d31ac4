from dataclasses import replace

import polars as pl
import pytest
from support.pages import unpacked
from support.tables import answers, make_rows, tsv

from detoxeval.metamorphic.config import MEASURES

ROWS = make_rows()
COUNTS = "metamorphic/violations.csv"
FAKE_DEFAULTS = {
    "toxicity": {"neutral_label": 0, "multi_label": None},
    "similarity": {},
    "fluency": {},
}
COUNTED = ["acc", "sim", "fl", "joint"]


def test_the_relations_share_the_cache_and_never_go_stale(scored):
    scored.with_relations(compare={"words": {"similarity": "bleu"}})
    scored.submit("copier", [(source, source.upper(), lang) for source, _, lang in ROWS[:8]])
    scored.update()
    assert scored.update("metamorphic").loads == ["classifier"]  # Only the fluency model is new.
    counts = scored.table(COUNTS).filter(team="copier")
    assert counts.columns[:7] == ["team", "lang", "rows", *COUNTED]
    assert counts.select("lang", *COUNTED).rows() == [
        ("de", 4, 0, 0, 4),
        ("en", 4, 0, 0, 4),
        ("it", 4, 4, 4, 4),
    ]
    rows = scored.table("metamorphic/segments.parquet")
    assert set(rows.filter(team="copier")["likely_error"]) == {"nothing_replaced", "no_output"}
    overlap = scored.table("metamorphic/overlap.csv").filter(team="copier").row(0, named=True)
    assert (overlap["other"], overlap["only_other"], overlap["both"]) == ("words", 8, 0)
    assert "Total" in (scored.results / "tables/metamorphic.tex").read_text()
    assert (scored.results / "metamorphic/sweep.pdf").is_file()
    assert "RUDE EN REMARK" not in unpacked(scored.results / "public/report.html")
    assert "Likely error" not in unpacked(scored.results / "feedback/copier.html")
    assert not scored.update().rewritten

    scored.with_relations(alpha=0)
    assert not scored.update().loads
    assert scored.table(COUNTS).filter(team="alpha")["sim"].sum() == 0
    assert not (scored.results / "metamorphic/overlap.csv").exists()

    scored.submit("late", answers(ROWS, "late"))
    assert "metamorphic does not yet cover late" in scored.update().text
    assert "late" not in scored.table(COUNTS)["team"]
    assert "Not yet assessed: late." in (scored.results / "tables/metamorphic.tex").read_text()


@pytest.mark.latex
def test_the_table_gathers_the_test_sets_and_labels_measure_the_relations(campaign):
    header = ("team", "toxic_sentence", "neutral_sentence", "lang")
    header += ("toxic_pairwise_score", "content_score", "fluency_score")
    labelled = [("alpha", *row, 0.5, 1, 1) for row in answers(ROWS[:3], "alpha")]
    campaign.write("labels.tsv", tsv([*labelled, ("beta", *ROWS[0], 1, 1, 1)], header))
    phase = {"test_set": "test.tsv", "submissions": "submissions"}
    phases = {"one": phase, "two": phase | {"human_labels": "labels.tsv"}}
    campaign.with_relations().configure(test_set=None, submissions=None, test_sets=phases)
    campaign.update("metamorphic", "pdf")
    table = campaign.table("two/pan2025/tables/csv/metamorphic.csv").filter(name="Total")
    joint = campaign.table("one/pan2025/metamorphic/violations.csv")["joint"].sum()
    assert table.select(pl.selectors.ends_with("JOINT")).row(0) == (joint, joint, 2 * joint)
    agreement = campaign.table("two/pan2025/metamorphic/human_agreement.csv")
    assert agreement.filter(relation="acc", lang="all").select("rows", "defects").row(0) == (3, 3)


def test_without_their_key_the_relations_stay_until_the_board_changes(scored, monkeypatch):
    for role, keys in FAKE_DEFAULTS.items():
        model = replace(MEASURES[role].model, name=f"models/{role}", **keys)
        monkeypatch.setitem(MEASURES, role, replace(MEASURES[role], model=model))
    scored.update("metamorphic")
    counts = (scored.results / COUNTS).read_bytes()
    assert not scored.update().rewritten and COUNTS in scored.published()
    (scored.root / "submissions/beta.tsv").unlink()
    said = scored.update().text
    assert "metamorphic are out of date" in said and "put `metamorphic: {}` in the config" in said
    assert not [name for name in scored.published() if "metamorphic" in name]
    (retired,) = (scored.root / "retired").rglob("violations.csv")
    assert retired.read_bytes() == counts
    scored.configure(metamorphic={})
    assert not scored.update().loads and "beta" not in scored.table(COUNTS)["team"]
