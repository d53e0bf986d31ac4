import gzip
import io
import os
import stat
import tracemalloc
import zipfile

import pytest
import xlsxwriter
from support.reading import AWKWARD, outputs, refusal, submit
from support.tables import tsv
from support.writers import parquet, zipped

from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError
from detoxeval.ingest.trees import find_submissions
from detoxeval.ingest.uploads import MB, read_upload

CLEAN = tsv(AWKWARD)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.gz", gzip.compress),
        ("a.zip", lambda data: zipped({"a.tsv": data})),
        ("a.zip", lambda data: zipped({"a.gz": gzip.compress(data)})),
    ],
)
def test_unpacking_stops_at_the_limit(name, pack):
    data = pack(b"a" * 40 * MB)
    tracemalloc.start()
    try:
        message = refusal(submit(data, name, limits={"unpacked_mb": 1}))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "'limits.unpacked_mb' (1)" in message and peak < 20 * MB


@pytest.mark.parametrize(
    ("data", "name", "limits"),
    [
        (tsv(AWKWARD * 2), "a.tsv", {"rows": 12}),
        (parquet(AWKWARD * 2), "a.parquet", {"rows": 12}),
        (tsv([("a", "b" * 51, "en")]), "a.tsv", {"text_characters": 50}),
        (zipped(dict.fromkeys(("a.tsv", "b.tsv", "c.tsv"), CLEAN)), "a.zip", {"files": 2}),
    ],
    ids=["rows", "parquet rows", "characters", "files"],
)
def test_each_limit_is_named(data, name, limits):
    assert f"'limits.{next(iter(limits))}'" in refusal(submit(data, name, limits=limits))


def test_a_large_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.tsv").open("wb") as file:
        file.truncate(201 * MB)
    with pytest.raises(InputError, match="file_mb"):
        read_upload(tmp_path / "a.tsv", Limits())


def test_a_sheet_with_one_far_cell_is_refused():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "toxic_sentence")
        sheet.write("XFD1048576", "x")
    assert "unpacked_mb" in refusal(submit(buffer.getvalue(), "a.xlsx"))


def test_a_members_name_is_never_a_path(tmp_path, monkeypatch):
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    assert len(outputs(submit(zipped({"../escaped.tsv": CLEAN}), "a.zip"))) == len(AWKWARD)
    assert [path.name for path in tmp_path.rglob("*")] == ["inner"]


def test_links_out_of_a_submission_are_not_followed(tmp_path):
    (tmp_path / "test.tsv").write_bytes(CLEAN)
    (tmp_path / "team").mkdir()
    (tmp_path / "team/en.tsv").symlink_to("../test.tsv")
    with pytest.raises(InputError, match=r"en\.tsv is a link that leads out"):
        read_upload(tmp_path / "team", Limits())
    link = zipfile.ZipInfo("en.tsv")
    link.external_attr = stat.S_IFLNK << 16
    assert refusal(submit(zipped({link: "../test.tsv"}), "a.zip")).startswith("link")


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.tsv")
    with pytest.raises(InputError, match="not a regular file"):
        read_upload(tmp_path / "a.tsv", Limits())


def test_a_teams_name_is_its_folders_or_its_files_less_known_suffixes(tmp_path):
    for name in ("nikita.s.zip", "a.TSV.gz", "late.zip.part", ".DS_Store", "README.md"):
        (tmp_path / name).touch()
    (tmp_path / "v1.json").mkdir()
    (tmp_path / "Metadata").mkdir()
    uploads = find_submissions(tmp_path, ["."])
    assert set(uploads.by_team) == {"nikita.s", "a", "v1.json", "Metadata"}
    unfinished, paperwork = (finding.message for finding in uploads.findings)
    assert "not over: late.zip.part" in unfinished and "submissions: README.md" in paperwork
