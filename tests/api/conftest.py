import pytest
from typer.testing import CliRunner

from detoxeval.cli.app import app


@pytest.fixture
def invoke(scored, tmp_path, monkeypatch, fake_models):
    """A command in this process and on the fake models, from a folder that is no campaign."""
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0, config=("--config", "scored/config/config.yaml")):
        result = CliRunner().invoke(app, [*words, *config], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def call(invoke):
    return lambda *words, code=0: invoke(*words, "--test-set", "scored/test.tsv", code=code).output
