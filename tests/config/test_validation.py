import re

import pytest

from detoxeval.config.files import validate_config
from detoxeval.core.errors import ConfigError
from detoxeval.models.kinds import KINDS, ModelKind

MINIMAL = {"protocol": "pan2025", "test_set": "test.tsv", "submissions": "submissions"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cahce": "x"}, "unknown key 'cahce'. Did you mean 'cache'?"),
        ({"models": {"toxicity": {"nmae": "x"}}}, "'models.toxicity.nmae'. Did you mean 'name'?"),
        ({"models": {"toxicty": {}}}, "Did you mean 'toxicity'?"),
        ({"models": {"toxicity": "org/model"}}, "'models.toxicity' must be a mapping (name"),
        ({"models": {"pan225.toxicity": {}}}, "'models.pan225'. Did you mean 'pan2025'?"),
        ({"metrics": ["nosuch"]}, "'metrics' cannot be 'nosuch'"),
        ({"metrics": ["bleu", "bleu"]}, "'metrics' lists 'bleu' twice"),
        ({"metrics": {"bleu": {"againts": "source"}}}, "Did you mean 'against'?"),
        ({"metrics": {"perplexity": {"against": "source"}}}, "'metrics.perplexity.against' plays"),
        ({"metrics": {"n": {"function": "mine.py"}}}, "Write module:callable"),
        ({"metrics": {"n": "mine:n"}}, "'metrics.n' must be a mapping (against, function"),
        ({"metrics": {"n": {"function": "a:b", "higher_is_better": False}}}, "'metrics.n.worst'"),
        ({"submissions": "out/{method}/{sed}.txt"}, "Did you mean 'seed'?"),
        ({"submissions": "out/{seed}.txt"}, "needs {method}"),
        ({"protocol": "russe2022", "models": {"fluency": {"encoder": "x"}}}, "in a classifier"),
        ({"protocol": "lite"}, "It has been removed: write 'lite2' in its place"),
        ({"models": {"lite": {"name": "a"}}}, "write 'lite2' in its place"),
        ({"metamorphic": {"models": {"fluency": "lite"}}}, "write 'lite2' in its place"),
        ({"protocol": "pan25"}, "Did you mean 'pan2025'?"),
        ({"protocols": ["lite2"]}, "either 'protocol' or 'protocols'"),
        ({"protocol": None, "protocols": ["lite2", "lite2"]}, "lists 'lite2' twice"),
        ({"submissions": None}, "give both 'test_set' and 'submissions'"),
        ({"test_sets": {"dev": {"test_set": "a", "submision": "b"}}}, "mean 'submissions'?"),
        ({"cluster": {"gpu": 2}}, "Choose from: 0, 1."),
        ({"cache": "~nosuchuser/x"}, "a user who does not exist"),
        ({"min_coverage": 90}, "'min_coverage' cannot be 90"),
        ({"language_groups": {"Nordic": [False]}}, "YAML read it as False. Put it in quotes"),
        ({"language_groups": {"team": ["en"]}}, "has the name of another column"),
    ],
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        validate_config(MINIMAL | change)


def test_three_keys_are_enough():
    config = validate_config(MINIMAL)
    assert (config.protocol_names, list(config.phases)) == (["pan2025"], ["test"])
    assert "hin" in config.language_groups["AvgNP"] and "hi" in config.language_groups["AvgP"]


def test_a_protocols_own_models_come_before_the_shared_ones():
    models = {"toxicity": {"name": "shared"}, "pan2025-paper": {"toxicity": {"name": "own"}}}
    config = validate_config(MINIMAL | {"models": models})
    config = type(config).model_validate_json(config.model_dump_json())
    names = [config.model_choices(own)["toxicity"]["name"] for own in ("pan2024", "pan2025-paper")]
    assert names == ["shared", "own"]


def test_one_line_in_the_table_of_kinds_lets_protocols_and_relations_choose_a_kind(monkeypatch):
    kind = ModelKind("somewhere:Static", "v1", keys=(), gives="embedding")
    monkeypatch.setitem(KINDS.built_in, "static", kind)
    models = {"similarity": {"kind": "static", "name": "a/b"}}
    config = validate_config(MINIMAL | {"models": models, "metamorphic": {"models": models}})
    assert config.configured("pan2025").models["similarity"].kind == "static"
    with pytest.raises(ConfigError, match="layer' plays no part in a static model"):
        validate_config(MINIMAL | {"models": {"similarity": {"kind": "static", "layer": 2}}})


@pytest.mark.parametrize(
    ("submissions", "rank_runs", "is_study"),
    [
        (["simple", "out/{method}/{seed}.txt"], "mean", True),
        ("out/<method>.txt", "mean", True),
        ("uploads", "mean", False),
        ("uploads/{method}/{seed}.zip", "best", False),
    ],
)
def test_a_study_averages_the_runs_that_a_pattern_finds(submissions, rank_runs, is_study):
    keys = {"protocol": "lite2", "test_set": "a", "submissions": submissions}
    assert validate_config(keys | {"rank_runs": rank_runs}).is_study is is_study
