"""What each release stored opens whole, and what the last one's manual shows is still there."""

import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import polars as pl
import pytest
import yaml
from released import surface

import detoxeval

pytestmark = pytest.mark.xdist_group("released")

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "surface.json").read_text())
RELEASES = ("51f60e9", "ad99031")
TARGETS = ("all", "judge", "meta_eval", "metamorphic", "pdf", "figures")


def assert_kept(before, after, place="", tolerance=1e-5):
    """`after` has all that `before` has. It may have further keys, and further columns."""
    if isinstance(before, dict):
        for key, value in before.items():
            assert key in after, f"{place}: {key} is gone"
            if key == "columns" and isinstance(value, list):
                assert [name for name in after[key] if name in value] == value, place
            else:
                assert_kept(value, after[key], f"{place}/{key}", tolerance)
    elif isinstance(before, list) and before and isinstance(before[0], dict):
        for at, pair in enumerate(zip(before, after, strict=True)):
            assert_kept(*pair, f"{place}/{at}", tolerance)
    else:
        assert after == pytest.approx(before, abs=tolerance), place


def unpack(folder, release=RELEASES[-1]):
    with tarfile.open(HERE / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def boards(folder):
    return [path.parent.relative_to(folder) for path in folder.glob("*/results/**/run.json")]


def contents(folder, pattern="**/*"):
    files = (path for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def table(name, data):
    if name.endswith(".csv"):  # A served judge's default request, and so its signature, changed.
        data = re.sub(rb"\|judge:[0-9a-f]{8}", b"|judge", data)
    frame = pl.read_parquet(data) if name.endswith(".parquet") else pl.read_csv(io.BytesIO(data))
    if "column" in frame.columns:  # One team has no rank in AvgNP any more, as it did not enter.
        frame = frame.filter(pl.col("column") != "AvgNP")
    return {"columns": frame.columns, "values": frame.to_dict(as_series=False)}


def command(campaign, *words, code=0):
    words = [sys.executable, "-m", "detoxeval", words[0], "-d", campaign, *words[1:]]
    done = subprocess.run(words, cwd=campaign.parent, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(
    scope="module",
    params=[
        *(pytest.param(older, marks=pytest.mark.slow) for older in RELEASES[:-1]),
        RELEASES[-1],
    ],
)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def stored(release, tmp_path_factory):
    """Only to be read."""
    return unpack(tmp_path_factory.mktemp("stored"), release)


@pytest.fixture(scope="module")
def single(release, tmp_path_factory):
    """The campaign of one board after a plain run, which makes some partitions from the cache."""
    folder = unpack(tmp_path_factory.mktemp("upgraded"), release)
    for board in boards(folder):
        shutil.rmtree(folder / board / "scores/alpha")
    command(folder / "single", "run")
    return folder / "single"


@pytest.fixture(scope="module")
def upgraded(single):
    """The folder of both campaigns, after such a run of the other too."""
    folder = single.parent
    # The protocol `lite` is gone, and `lite2` has another model, which would need the hub.
    config = folder / "plural/config/config.yaml"
    assert "write 'lite2' in its place" in command(folder / "plural", "run", "-n", code=1)
    config.write_text(re.sub(r"- lite2?\n", "", config.read_text()))
    command(folder / "plural", "run")
    return folder


def test_the_results_and_the_frozen_copy_open_as_they_are(stored):
    opened = [
        detoxeval.read_results(stored / "single"),
        detoxeval.read_results(stored / "single/frozen/final"),
        detoxeval.read_results(stored / "plural", test_set="final", protocol="lite"),
    ]
    for results in opened:
        assert set(results.leaderboard["team"]) == set(results.segments["team"]) > {"alpha", "beta"}
        assert results.summary.height and results.findings.height
        tables = [name for name in results.record["outputs"] if name.endswith((".csv", ".parquet"))]
        assert all(results.table(name).width for name in tables)
    assert (detoxeval.WORKFLOW / "Snakefile").is_file()
    with pytest.raises(detoxeval.DetoxevalError):
        detoxeval.read_results(stored)


@pytest.mark.workflow
def test_nothing_is_lost_and_nothing_that_was_right_is_computed_again(release, stored, upgraded):
    settings = ("single/config/*", "*/config/*.lock")  # The other config took the upgrade step.
    for pattern in ("*/cache/**/*", *settings, "*/annotation/**/*", "*/frozen/**/*"):
        assert contents(stored, pattern).items() <= contents(upgraded, pattern).items()
    retired = dict(item for each in upgraded.glob("*/retired/*") for item in contents(each).items())
    dropped = contents(stored / "plural/results", "final/lite*/**/*")
    assert retired == {name: dropped[name] for name in dropped if "/alpha/" not in name}
    records = (json.loads((upgraded / each / "run.json").read_text()) for each in boards(upgraded))
    models = [item for record in records for item in record["models"].items()]
    # The first release took a verdict from this judge where it gives no answer a chance.
    wrong = {"tuned.content", "tuned.toxicity"} if release == "51f60e9" else set()
    assert {role for role, model in models if model["computed"]} == wrong


@pytest.mark.workflow
def test_every_file_column_and_number_is_published_again(release, stored, upgraded):
    before, after = (contents(root, "*/results/**/*") for root in (stored, upgraded))
    before = {name: data for name, data in before.items() if "/final/lite" not in name}
    assert {name for name in before if not re.search("results/(pdf|figures)/", name)} <= set(after)
    for name in (name for name in before if name.endswith((".csv", ".parquet"))):
        old, new = table(name, before[name]), table(name, after[name])
        if "tuned" in name or "meta_eval" in name:
            # That judge's signature has changed, and missing verdicts cost a baseline its place.
            # AvgNP has one language here, and a table no longer shows that column twice.
            assert set(old["columns"]) - {"AvgNP"} <= set(new["columns"]), name
            if release != "51f60e9" and name.endswith(("segments.parquet", "correlations.csv")):
                assert_kept(old, new, name, tolerance=1e-9)
        elif "tables/csv/" in name and "AvgNP" in name:
            assert set(old["values"]["team"]) - {"Late Team"} <= set(new["values"]["team"]), name
        elif name.endswith("findings.csv"):  # Their wording may improve, and more may be found.
            keys = ("team", "severity", "code", "lang", "row")
            found = [set(zip(*map(each["values"].get, keys), strict=True)) for each in (old, new)]
            assert old["columns"] == new["columns"] and found[0] <= found[1]
        else:
            assert_kept(old, new, name, tolerance=1e-9)


@pytest.mark.workflow
def test_the_record_keeps_its_keys_and_the_signature_of_its_scores(stored, upgraded):
    for board in boards(upgraded):
        before, after = (
            json.loads((root / board / "run.json").read_text()) for root in (stored, upgraded)
        )
        assert set(before) <= set(after) and set(before["judges"]) == set(after["judges"])
        for role, model in before["models"].items():
            assert set(model) <= set(after["models"][role])
        for key in ("protocol", "signature", "test_set", "slugs", "metamorphic"):
            assert_kept(before[key], after[key], key)


@pytest.mark.hub
@pytest.mark.workflow
def test_the_results_of_the_first_lite2_are_set_aside_and_not_replaced(tmp_path):
    campaign = unpack(tmp_path) / "plural"
    config, before = campaign / "config/config.yaml", contents(campaign / "results/final/lite2")
    config.write_text(re.sub(r"- (lite|pan2024)\n", "", config.read_text()))
    assert "has a new version" in command(campaign, "run")
    assert [contents(each) for each in campaign.glob("retired/*/final/lite2")] == [before]
    assert "|v:2|" in detoxeval.read_results(campaign).record["signature"]


@pytest.mark.latex
@pytest.mark.workflow
def test_each_target_works_without_the_cache_and_no_score_has_moved(stored, single, tmp_path):
    """The API that gave the verdicts and the sampled outputs is gone, so none is asked again."""
    campaign = shutil.copytree(single, tmp_path / "single")
    for path in campaign.glob("cache/*/model.json"):
        if json.loads(path.read_text())["kind"] in ("api-judge", "api-generator"):
            shutil.rmtree(path.parent)
    command(campaign, "run", *TARGETS)
    for folder in ("figures", "pdf"):
        assert set(contents(stored / "single/results" / folder)) <= set(
            contents(campaign / "results" / folder)
        )
    words = [sys.executable, "-m", "detoxeval", "freeze", "--diff", "-d", campaign]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.stdout and not done.stderr
    assert "other scores" not in done.stdout


@pytest.mark.workflow
def test_the_trained_models_are_not_trained_again(release, stored, tmp_path):
    campaign = unpack(tmp_path, release) / "single"
    assert "up to date" in command(campaign, "train")
    assert contents(campaign / "trained") == contents(stored / "single/trained")


def test_the_commands_and_flags_remain():
    now = surface.commands()
    assert all(set(words) <= set(now[name]) for name, words in RELEASED["commands"].items())
    old = [
        name for name in surface.required_parameters() if name.split()[0] in RELEASED["commands"]
    ]
    assert set(old) <= set(RELEASED["required"])


def test_the_functions_and_their_arguments_remain():
    assert all(hasattr(detoxeval, name) for name in RELEASED["names"])
    assert_kept(RELEASED["signatures"], surface.signatures())


@pytest.mark.parametrize("keys", list(yaml.safe_load_all((HERE / "every_key.yaml").read_text())))
def test_the_config_keys_remain(keys, tmp_path):
    (tmp_path / "config").mkdir()
    (tmp_path / "config/config.yaml").write_text(yaml.safe_dump(keys))
    assert str(tmp_path / keys.get("cache", "cache")) in surface.invoke("cache", "-d", tmp_path)


def test_the_commands_give_the_same_keys_columns_and_numbers(tmp_path):
    found = surface.command_outputs(unpack(tmp_path) / "single", tmp_path)
    assert_kept(RELEASED["command_outputs"], found)


def test_the_api_computes_the_same_numbers_from_the_stored_models(tmp_path):
    assert_kept(RELEASED["api_outputs"], surface.api_outputs(unpack(tmp_path) / "single"))
