import fcntl
import gc
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from detoxeval.cli.app import app

pytest.register_assert_rewrite("support")

from support.campaigns import DETOXEVAL, Campaign  # noqa: E402
from support.in_process import load_fake  # noqa: E402
from support.optional import unavailable  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

NEEDS_MORE_THAN_MAKE_INSTALLS = {"hub", "slurm", "comet", "browser", "latex"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Runs before `-m` selects, so that `make test` needs no network and no system package."""
    for item in items:
        if NEEDS_MORE_THAN_MAKE_INSTALLS & {marker.name for marker in item.iter_markers()}:
            item.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    if item.get_closest_marker("latex") and not shutil.which("pdflatex"):
        unavailable("No pdflatex on the PATH.")


def pytest_configure():
    """Collecting imports torch, whose million objects never become garbage."""
    gc.set_threshold(20_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    """The public data and the known values, which are not part of the repository."""
    default = Path(__file__).parents[2] / "shared"
    folder = Path(os.environ.get("DETOXEVAL_SHARED", default)).resolve()
    if not (folder / "golden").is_dir():
        pytest.skip(f"No data at {folder}. Set DETOXEVAL_SHARED.")
    return folder


@pytest.fixture
def campaign(tmp_path):
    """Two teams in three languages, not yet scored."""
    return Campaign.create(tmp_path / "campaign")


@pytest.fixture(scope="session")
def scored_once(tmp_path_factory):
    """Shared by all tests, so only to be read."""
    campaign = Campaign.create(tmp_path_factory.mktemp("scored") / "campaign")
    campaign.update()
    return campaign


@pytest.fixture
def scored(scored_once, tmp_path):
    """The same campaign after one run."""
    return scored_once.copy(tmp_path / "scored")


@pytest.fixture(scope="session")
def example(tmp_path_factory, worker_id):
    """The example after a run with its real model. All workers share it, so it is only read."""
    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "example"
    with root.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            subprocess.run([*DETOXEVAL, "init", root, "--example"], check=True)
            Campaign(root).with_real_models().run()
    return root


@pytest.fixture
def fake_models(tmp_path, monkeypatch):
    """Fake models in this process, and a user's cache of the test's own."""
    monkeypatch.setattr("detoxeval.models.resolved.load_model", load_fake)
    monkeypatch.setattr("support.fakes.fake_models.FakeModel.campaign", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))


@pytest.fixture
def invoke(scored, tmp_path, monkeypatch, fake_models):
    """A command in this process and on the fake models, from a folder that is no campaign."""
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0, config=("--config", "scored/config/config.yaml")):
        result = CliRunner().invoke(app, [*words, *config], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
