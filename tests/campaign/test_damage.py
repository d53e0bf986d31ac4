"""Damaged files, and publishing that fails halfway."""

import shutil
from dataclasses import replace

import pytest
from support.tables import answers, make_rows, tsv
from support.writers import zipped

from detoxeval.assessments.overview import Overview
from detoxeval.campaign import publishing
from detoxeval.core.errors import REPLACED, StorageError
from detoxeval.core.parquet import read_note, read_parquet, write_parquet
from detoxeval.protocols.registry import PROTOCOLS

ROWS = make_rows()


def test_a_damaged_part_is_set_aside_and_computed_again(scored):
    before = scored.published()
    folders = [scored.root / "cache" / m["signature"] for m in scored.record()["models"].values()]
    cut, flipped = (next(folder.glob("*.parquet")) for folder in folders[:2])
    cut.write_bytes(cut.read_bytes()[:-100])
    data = bytearray(flipped.read_bytes())
    data[len(data) // 2] ^= 1
    flipped.write_bytes(data)
    shutil.rmtree(scored.results)
    outcome = scored.update()
    assert outcome.loads == ["classifier", "embedder"]
    assert outcome.text.count("is damaged. It is set aside") == 2
    assert cut.with_suffix(".damaged").exists()
    assert scored.published() == before


def test_unfinished_and_doubled_uploads_are_named_and_block_nobody(scored):
    archive = zipped({"run.tsv": tsv(ROWS)})
    scored.write("submissions/half.zip", archive[: len(archive) // 2])
    scored.write("submissions/late.zip.part", archive)
    scored.write("submissions/beta.zip", archive)
    text = scored.update().text
    assert "half.zip is a damaged or unfinished archive" in text
    assert "their transfer is not over: late.zip.part" in text
    assert "beta.tsv and beta.zip are all this team's" in text
    assert set(scored.table("leaderboard.csv")["team"]) == {"alpha", "Human References"}


def test_a_damaged_score_is_never_published_and_a_users_table_is_kept(scored):
    path, mine = scored.results / "scores/alpha/en/sta.parquet", "tables/leaderboard_AvgP_mine.tex"
    altered = read_parquet(path).with_columns(sta=1.5)
    write_parquet(path, altered, read_note(path))
    scored.write(f"results/{mine}", b"edited")
    (scored.root / "submissions/beta.tsv").unlink()
    assert "sta.parquet was damaged" in scored.update(code=1).text
    scored.update()
    assert scored.table("segments.parquet")["sta"].max() <= 1
    assert (scored.results / mine).exists()


def fail(*_):
    raise StorageError("The disk is gone.")


@pytest.mark.parametrize(
    "place",
    [(publishing, "publish"), (Overview, "assess"), (publishing, "run_record")],
    ids=["before any file", "halfway", "before the record"],
)
@pytest.mark.parametrize("first_run", [False, True])
def test_nothing_of_a_failed_publishing_outlives_its_inputs(scored, monkeypatch, place, first_run):
    before, config = scored.published(), scored.config
    if first_run:
        shutil.rmtree(scored.results)
    gamma = scored.submit("gamma", answers(ROWS, "gamma"))
    scored.configure(baselines=["duplicate"], language_groups={"Few": ["en"], "Rest": ["de", "it"]})
    with monkeypatch.context() as patched:
        patched.setattr(*place, fail)
        assert any("gamma" in name for name in scored.update(code=1).rewritten)
    gamma.unlink()
    scored.configure(**dict.fromkeys(scored.config) | config)
    scored.update()
    assert scored.published() == before
    assert all(any(folder.iterdir()) for folder in scored.results.glob("**/"))


def test_a_board_that_was_never_finished_is_retired_too(campaign, monkeypatch):
    campaign.configure(protocol=None, protocols=["pan2024"])
    with monkeypatch.context() as patched:
        patched.setattr(Overview, "assess", fail)
        campaign.update(code=1)
    campaign.configure(protocols=["pan2025"])
    assert "no longer asks for" in campaign.update().text
    assert [path.name for path in (campaign.results / "test").iterdir()] == ["pan2025"]


@pytest.mark.parametrize("is_removed", [False, True])
def test_results_that_a_release_cannot_make_again_are_retired(campaign, monkeypatch, is_removed):
    campaign.configure(protocol="pan2025-paper", metrics=["chrf"])
    campaign.update()
    before = (campaign.results / "segments.parquet").read_bytes()
    if is_removed:
        monkeypatch.delitem(PROTOCOLS.built_in, "pan2025-paper")
        monkeypatch.setitem(REPLACED, "pan2025-paper", "pan2025")
        campaign.configure(protocol="pan2025")
    else:
        later = replace(PROTOCOLS["pan2025-paper"], version="2")
        monkeypatch.setitem(PROTOCOLS.built_in, "pan2025-paper", later)
    campaign.update()
    campaign.update()
    (retired,) = campaign.root.glob("retired/*")
    assert (retired / "segments.parquet").read_bytes() == before
    for folder in (retired, campaign.results):
        assert (folder / "scores/alpha/en/chrf.parquet").is_file()


def test_an_edited_record_cannot_have_other_files_deleted(scored):
    record = scored.results / "run.json"
    record.write_text(record.read_text().replace('"summary.csv"', '"../test.tsv"'))
    scored.update()
    assert (scored.root / "test.tsv").is_file() and "summary.csv" in scored.record()["outputs"]
