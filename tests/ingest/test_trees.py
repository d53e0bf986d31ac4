"""Submissions that a pattern of paths finds."""

import pytest

from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError
from detoxeval.core.teams import Run
from detoxeval.ingest.trees import find_submissions


@pytest.fixture
def find(tmp_path):
    def in_tree(names, *patterns):
        for name in names.split():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(name)
        return find_submissions(tmp_path, patterns)

    return in_tree


@pytest.mark.parametrize(
    ("name", "pattern", "run"),
    [
        ("out/t5/1/500.txt", "out/{method}/{seed}/{checkpoint}.txt", Run("t5", "1", "500")),
        ("out/t5/1/500.txt", "./out/<method>/<seed>/<checkpoint>.txt", Run("t5", "1", "500")),
        ("t5/seed7/preds/test.hyp", "{method}/seed{seed}/preds/test.hyp", Run("t5", "7")),
        ("out/t5_large_42.txt", "out/{method}_{seed}.txt", Run("t5_large", "42")),
        ("out/t5-v1.1/a.tsv.gz", "out/{method}/{seed}", Run("t5-v1.1", "a")),
        ("out/t5/1/en.txt", "out/{method}/{seed}", Run("t5", "1")),
        ("o[1]/a_b/a_b_c_d.txt", "o[1]/{method}/{method}_{seed}.txt", Run("a_b", "c_d")),
    ],
)
def test_a_path_gives_its_run(find, name, pattern, run):
    found = find(name, pattern)
    assert (found.runs, list(found.by_team), found.findings) == ({run.team: run}, [run.team], [])


def test_a_file_for_each_language_makes_one_submission(find):
    found = find("out/a/en/1.txt out/a/de/1.txt out/a/de/2.txt", "out/{method}/{lang}/{seed}.txt")
    (upload,) = found.by_team["a/1"]
    files = {file.name: file.data for file in upload.read(Limits())}
    assert files == {"de.txt": b"out/a/de/1.txt", "en.txt": b"out/a/en/1.txt"}


def test_what_a_pattern_passes_over_is_named_unless_another_reads_it(find):
    names = "out/a/1/best.txt out/a/2/last.txt out/b/best.txt out/copy.txt out/a/1/train.log"
    clutter = " out/README.txt out/.DS_Store out/a/1/._best.txt out/.ipynb_checkpoints/1/best.txt"
    (finding,) = find(names + clutter, "out/{method}/{seed}/best.txt").findings
    assert "there: out/a/2, out/b/best.txt." in finding.message
    patterns = ("out/{method}/{seed}/best.txt", "out/{method}/best.txt", "out/{method}.txt")
    found = find("out/a/2/best.txt", *patterns)
    assert (list(found.by_team), found.findings) == (["a/1", "a/2", "b", "copy"], [])


@pytest.mark.parametrize(
    ("name", "pattern", "message"),
    [
        ("out/a/1.tsv", "out/{method}/{seed}.txt", r"No file matches.*There is .*out/a/1\.tsv"),
        ("out/a/1.txt", "outs/{method}/{seed}.txt", "Cannot list .*outs"),
        ("t5_1_step_500.txt", "{method}_{checkpoint}.txt", "can be read as .* in several ways"),
    ],
)
def test_a_pattern_that_does_not_fit_is_an_error(find, name, pattern, message):
    with pytest.raises(InputError, match=message):
        find(name, pattern)


def test_a_folder_that_is_named_like_a_pattern_is_a_folder(find):
    assert list(find("{method}/a.txt", "{method}").by_team) == ["a"]


SEEDS = "f/bold_seed1.txt f/bold_seed2.txt"
FLAT = "f/{method}_seed{seed}.txt"


@pytest.mark.parametrize(
    "name",
    [
        *("bold_seed3.txt.part", "bold_seed3.txt.gz", "bold_seed3.TXT", "bold-seed3.txt"),
        *("bold_seed3.tsv", "bold_seed3", "bold_Seed3.txt", "bold_s3.txt", "bold_seed3.txt.bak"),
        *("mild-seed1.txt", "bold_large-seed1.txt", "bold_seed2.txt.part", "bold_seed3.part"),
    ],
)
def test_a_near_miss_is_named(find, name):
    found = find(f"{SEEDS} f/{name}", FLAT)
    (finding,) = found.findings
    assert (finding.severity, list(found.by_team)) == ("warning", ["bold/1", "bold/2"])
    assert f"there: f/{name}." in finding.message


@pytest.mark.parametrize("name", ["bold_seed2 (1).txt", "bold_seed2 - Copy.txt"])
def test_a_copy_of_a_file_is_no_further_seed(find, tmp_path, name):
    find(SEEDS, FLAT)
    (tmp_path / "f" / name).touch()
    found = find(SEEDS, FLAT)
    assert list(found.by_team) == ["bold/1", "bold/2"] and name in found.findings[0].message


def test_other_files_beside_the_runs_draw_no_warning(find):
    others = "f/bold_seed1.log f/bold_seed2.json f/config.json f/notes.txt f/plot3.png"
    assert find(f"{SEEDS} {others}", FLAT).findings == []
    assert find("o/a/5.dev.txt o/a/5.test.txt", "o/{method}/{checkpoint}.dev.txt").findings == []


def test_the_test_set_is_no_near_miss(find, tmp_path):
    pattern = "f/{method}_{seed}.txt"
    assert "f/src.txt" in find("f/a_1.txt f/src.txt", pattern).findings[0].message
    assert find_submissions(tmp_path, [pattern], ["f/src.txt"]).findings == []


@pytest.mark.parametrize(
    "name", ["o/a/seed1/1000.txt.part", "o/a/seed2/500.txt.gz", "o/a/seed3.zip", "o/b.zip"]
)
def test_a_near_miss_in_a_tree_is_named(find, name):
    (finding,) = find(
        f"o/a/seed1/500.txt {name}", "o/{method}/seed{seed}/{checkpoint}.txt"
    ).findings
    assert f"there: {name}." in finding.message


def test_a_misnamed_folder_is_named(find):
    found = find("o/a/seed1/x.txt o/a/Seed2/x.txt o/a/logs/y.txt", "o/{method}/seed{seed}/x.txt")
    assert "there: o/a/Seed2." in found.findings[0].message


@pytest.mark.parametrize("name", ["o/a/2", "o/b"])
def test_a_link_to_nothing_is_named(find, tmp_path, name):
    (tmp_path / "o/a").mkdir(parents=True)
    (tmp_path / name).symlink_to("gone")
    (finding,) = find("o/a/1/x.txt", "o/{method}/{seed}/x.txt").findings
    assert f"{name} (a link to nothing)" in finding.message


@pytest.mark.parametrize("other", [FLAT, "./f/../f/{method}_seed{seed}", "f/{method}.txt", "f"])
def test_a_file_that_two_locations_give_is_read_once(find, other):
    for locations in ((FLAT, other), (other, FLAT)):
        found = find(SEEDS, *locations)
        assert {team: len(each) for team, each in found.by_team.items()} == {
            "bold/1": 1,
            "bold/2": 1,
        }
