import polars as pl
import pytest
from support.tables import tsv

from detoxeval.baselines.config import Baseline
from detoxeval.baselines.registry import get_system
from detoxeval.config.files import validate_config
from detoxeval.config.schema import Limits
from detoxeval.core.errors import ConfigError
from detoxeval.workspace.folder import Workspace

ROWS = pl.DataFrame({"source": ["rude one", "rude two"], "lang": ["en", "xx"]})


def system(root, **keys):
    return get_system("it", Baseline(**keys), ROWS, Workspace(root), Limits())


def test_a_scored_row_is_never_an_example(tmp_path):
    (tmp_path / "shots.tsv").write_bytes(
        tsv([("rude  one", "secret", "en"), ("bad", "fine", "en")])
    )
    cues = system(tmp_path, kind="llm", base_url="http://127.0.0.1", examples="shots.tsv").cues
    assert "Rewrite: fine" in cues["xx"] and "secret" not in cues["en"]


def test_a_language_without_a_prefix_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match=r"'baselines\.it'.*`prefixes` lacks xx"):
        system(tmp_path, kind="mt0")


@pytest.mark.parametrize(
    ("baselines", "message"),
    [
        (["delete", {"delete": {"lexicon": "a"}}], "a name twice"),
        (["dublicate"], "Did you mean 'duplicate'"),
        ({"mt0": {"lexicon": "a"}}, "'lexicon' plays no part"),
        ({"mt0": {"generation": {"max_length": 9}}}, "max_new_tokens"),
        ({"llm": {"retries": 1}}, "with 'base_url'"),
    ],
)
def test_mistakes_in_the_config_are_named(baselines, message):
    with pytest.raises(ConfigError, match=message):
        validate_config(
            {"protocol": "lite2", "test_set": "a", "submissions": "b", "baselines": baselines}
        )
