"""Observe the public surface of whichever detoxeval is imported, as values that JSON can hold."""

import inspect
import json
import warnings
from contextlib import chdir
from enum import Enum
from pathlib import Path

import polars as pl
import typer
from typer.testing import CliRunner

import detoxeval
from detoxeval.cli.app import app

CONFIG = ("--config", "config/config.yaml")
TEST_SET = ("--test-set", "test.tsv")
ALPHA, BETA = "submissions/alpha.tsv", "submissions/beta.tsv"


def invoke(*words, code=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def commands():
    """Each command's flags, the choices among their values, and the positions of its arguments."""
    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        options = [each for each in command.params if each.param_type_name == "option"]
        arguments = range(len(command.params) - len(options))
        types = (each.type_descriptor.annotation for each in command.params)
        choices = (each for each in types if isinstance(each, type) and issubclass(each, Enum))
        found[name] = [
            *(flag for option in options for flag in option.opts),
            *(str(choice) for enum in choices for choice in enum),
            *map(str, arguments),
        ]
    return found


def required_parameters():
    return sorted(
        f"{name} {parameter.opts[0] if parameter.param_type_name == 'option' else at}"
        for name, command in typer.main.get_command(app).commands.items()
        for at, parameter in enumerate(command.params)
        if parameter.required
    )


def signatures():
    """Each public callable's parameters, with the position of those that have one."""
    methods = "score score_frame rerank reward explain compare intervals"
    classes = "Scorer read_results Protocol Metric Measure ModelSpec ModelKind"
    callables = [
        *(getattr(detoxeval.Scorer, name) for name in methods.split()),
        *(getattr(detoxeval, name) for name in classes.split()),
        detoxeval.Results.table,
    ]
    return {
        function.__qualname__: {
            name: at if each.kind == each.POSITIONAL_OR_KEYWORD else each.kind.name
            for at, (name, each) in enumerate(inspect.signature(function).parameters.items())
            # The manual gives only the first two fields of these.
            if at < 2 or function not in (detoxeval.ModelSpec, detoxeval.ModelKind)
        }
        for function in callables
    }


def command_outputs(campaign, scratch):
    """What the commands print for programs, and the tables that they write."""
    found = {}
    with chdir(campaign):
        rows = ("--output", scratch / "rows.parquet")
        found["score"] = _json(invoke("score", ALPHA, *TEST_SET, *CONFIG, "--json", *rows))
        found["score --output"] = _columns(pl.read_parquet(rows[1]))
        found["score, several"] = _json(invoke("score", ALPHA, BETA, *TEST_SET, *CONFIG, "--json"))
        found["compare"] = _json(invoke("compare", ALPHA, BETA, *TEST_SET, *CONFIG, "--json"))
        found["validate"] = _json(invoke("validate", BETA, *TEST_SET, "--json"))
        refused = invoke("validate", "submissions/broken.tsv", *TEST_SET, "--json", code=1)
        found["validate, refused"] = _json(refused)
        official = invoke("score", "--submission", ALPHA, "--reference", "test.tsv", *CONFIG)
        found["official table"] = official
        invoke("check", BETA, *TEST_SET, *CONFIG, "--max-violations", "0", *rows, code=1)
        found["check --output"] = _columns(pl.read_parquet(rows[1]))
        invoke("audit", *TEST_SET, *CONFIG, *rows)
        found["audit --output"] = _columns(pl.read_parquet(rows[1]))
        tira = invoke("tira", "-i", "test.tsv", "-p", ALPHA, *CONFIG).split('"')
        found["tira"] = dict(zip(tira[1::4], map(float, tira[3::4]), strict=True))
        for folder, name in (("ref", "test.tsv"), ("res", ALPHA)):
            (scratch / folder).mkdir()
            (scratch / folder / "file.tsv").write_bytes(Path(name).read_bytes())
        invoke("scoring-program", scratch, scratch / "scores", *CONFIG)
        found["scoring-program"] = json.loads((scratch / "scores/scores.json").read_text())
    return found


def api_outputs(campaign):
    """With nothing cached, so that the models and the formulas are both held to their values."""
    segments = detoxeval.read_results(campaign).segments
    alpha, beta = (segments.filter(team=team) for team in ("alpha", "beta"))
    sources, about = alpha["source"], (alpha["reference"], alpha["lang"])
    found = {}
    with warnings.catch_warnings(action="ignore"):
        for protocol in ("pan2024", "pan2025-paper", "pan2025"):
            scorer = detoxeval.Scorer(protocol, config=campaign / CONFIG[1], cache=False)
            found[scorer.protocol] = _columns(scorer.score(sources, alpha["output"], *about))
        difference = scorer.compare(sources, alpha["output"], beta["output"], *about)
        return found | {
            "score_frame": _columns(scorer.score_frame(beta, source="source", output="output")),
            "rerank": _columns(scorer.rerank(sources[0], alpha["output"])),
            "compare.means": _columns(difference.means),
            "compare.metrics": _columns(difference.metrics),
            "intervals": _columns(scorer.intervals(scorer.score(sources, beta["output"], *about))),
            "reward": scorer.reward()(completions=alpha["output"], toxic_sentence=sources),
            "compare.rows": _columns(difference.rows),
        }


def _columns(frame):
    return {"columns": frame.columns, "values": frame.to_dict(as_series=False)}


def _json(text):
    """A finding's wording may improve, and further findings may be added."""
    found = json.loads(text)
    by_code = {
        each["code"]: each | {"message": bool(each["message"])} for each in found["findings"]
    }
    return found | {"findings": by_code}
