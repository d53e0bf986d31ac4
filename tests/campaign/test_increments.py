"""What a run redoes after each kind of change. Each ends as a run from scratch would."""

import os

from support.campaigns import partitions
from support.tables import LANGUAGES, answers, make_rows, tsv

ROWS = make_rows()


def test_a_new_team_computes_only_unseen_texts_and_its_own_partitions(scored):
    rows = answers(ROWS, "alpha")
    rows[0] = (ROWS[0][0], "never seen", "en")
    scored.submit("gamma", rows)
    outcome = scored.update()
    assert outcome.computed("classifier") == outcome.computed("embedder") == [("never seen",)]
    assert outcome.computed("xcomet-lite") == [("never seen", *ROWS[0][:2])]
    assert outcome.partitions == partitions(["gamma"], LANGUAGES)
    effort = scored.record()["models"]["similarity"]
    assert (effort["computed"], effort["reused"]) == (1, 35)
    assert any("gamma" in line and "new" in line for line in outcome.text.splitlines())
    scored.assert_as_from_scratch()


def test_a_changed_language_is_noticed_in_an_older_file_and_reruns_alone(scored):
    rows = answers(ROWS[:4], "alpha") + answers(ROWS[4:8], "omega") + answers(ROWS[8:], "alpha")
    size = (scored.root / "submissions/alpha.tsv").stat().st_size
    path = scored.submit("alpha", rows)
    os.utime(path, (1e9, 1e9))
    assert path.stat().st_size == size
    assert scored.update().partitions == partitions(["alpha"], ["de"])
    scored.assert_as_from_scratch()


def test_a_removed_team_leaves_every_table(scored):
    (scored.root / "submissions/beta.tsv").unlink()
    outcome = scored.update()
    assert not outcome.calls and not outcome.partitions
    assert "No longer listed: beta" in outcome.text
    assert "beta" not in repr(scored.published()) + repr(scored.record())
    scored.assert_as_from_scratch()


def test_another_model_never_reads_the_cache_of_the_old_one(scored):
    weights = scored.root / "models/similarity/weights"
    before = weights.stat()
    weights.write_bytes(b"SIMILARITY")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    outcome = scored.update()
    assert outcome.loads == ["embedder"] and len(outcome.computed("embedder")) == 48
    assert {name.rpartition("/")[2] for name in outcome.partitions} == {"sim.parquet"}
    scored.assert_as_from_scratch()


def test_another_neutral_label_rescores_from_the_cache(scored):
    before, models = scored.table("summary.csv")["sta"], scored.config["models"]
    models["toxicity"]["neutral_label"] = 1
    scored.configure(models=models)
    assert not scored.update().calls
    assert not scored.table("summary.csv")["sta"].equals(before)
    scored.assert_as_from_scratch()


def test_a_corrected_reference_rescores_its_language(scored):
    scored.write("test.tsv", tsv([(ROWS[0][0], "a better reference", "en"), *ROWS[1:]]))
    outcome = scored.update()
    assert outcome.computed("embedder") == [("a better reference",)]
    teams = scored.record()["slugs"].values()
    assert outcome.partitions == partitions(teams, ["en"])
    scored.assert_as_from_scratch()


def test_a_switched_protocol_rescores_without_a_model(scored):
    before = scored.table("leaderboard.csv")
    scored.configure(protocol="pan2025-paper")
    assert not scored.update().calls
    after = scored.table("leaderboard.csv")
    assert set(after["protocol"]) == {"pan2025-paper (modified)"}
    assert not after["AvgP"].equals(before["AvgP"])
    scored.assert_as_from_scratch()


def test_a_resubmission_from_a_to_b_and_back(scored):
    first = scored.published()
    scored.submit("alpha", answers(ROWS, "changed"))
    scored.update()
    assert scored.published() != first
    scored.submit("alpha", answers(ROWS, "alpha"))
    assert not scored.update().calls
    assert scored.published() == first
