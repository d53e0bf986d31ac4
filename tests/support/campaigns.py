"""A campaign on disk. `run` starts the real workflow, and `update` does its jobs in process."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import polars as pl
import yaml
from typer.testing import CliRunner

from detoxeval import DetoxevalError
from detoxeval.cli.app import app
from support import in_process
from support.tables import answers, make_rows, tsv

FAKES = Path(__file__).parent / "fakes"
ROLES = ("toxicity", "similarity", "fluency")
DETOXEVAL = (sys.executable, "-m", "detoxeval")


@dataclass
class Outcome:
    code: int
    text: str
    calls: list
    rewritten: set
    """The files under results/ that the run wrote."""

    @property
    def loads(self):
        return sorted(call["kind"] for call in self.calls if call["event"] == "load")

    @property
    def partitions(self):
        return {name for name in self.rewritten if "scores/" in name}

    def computed(self, kind):
        own = [call for call in self.calls if call["kind"] == kind]
        return [tuple(texts) for call in own for texts in call.get("inputs", ())]


class Campaign:
    def __init__(self, root):
        self.root = root
        self.results = root / "results"
        paths = [str(FAKES), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        self.launcher = ()

    @classmethod
    def create(cls, root, rows=None, teams=("alpha", "beta")):
        """Under pan2025 with fake models."""
        campaign, rows = cls(root), rows or make_rows()
        campaign.write("test.tsv", tsv(rows))
        (root / "submissions").mkdir()
        for team in teams:
            campaign.submit(team, answers(rows, team))
        for role in ROLES:
            campaign.write(f"models/{role}/weights", role.encode())
        models = {role: {"name": f"models/{role}"} for role in ROLES}
        models["toxicity"]["neutral_label"] = 0
        models["fluency"]["encoder"] = "models/fluency"
        campaign.configure(
            protocol="pan2025", test_set="test.tsv", submissions="submissions", models=models
        )
        return campaign

    def with_relations(self, **keys):
        """The fake classifier rates fluency too."""
        models = {
            "toxicity": {"name": "models/toxicity", "neutral_label": 0},
            "similarity": {"name": "models/similarity"},
            "fluency": {"name": "models/fluency", "label": 1},
        }
        self.configure(metamorphic={"alpha": 0.75, "models": models, **keys})
        return self

    def with_real_models(self):
        self.env = dict(os.environ)
        return self

    def copy(self, root):
        shutil.copytree(self.root, root)
        return Campaign(root)

    def write(self, name, data):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def submit(self, team, rows):
        return self.write(f"submissions/{team}.tsv", tsv(rows))

    def behave(self, **behaviour):
        self.write("behaviour.json", json.dumps(behaviour).encode())

    def behave_well(self):
        (self.root / "behaviour.json").unlink()

    @property
    def config(self):
        path = self.root / "config/config.yaml"
        return yaml.safe_load(path.read_text()) if path.exists() else {}

    def configure(self, **keys):
        """A key set to None is removed."""
        config = {key: value for key, value in (self.config | keys).items() if value is not None}
        self.write("config/config.yaml", yaml.safe_dump(config, sort_keys=False).encode())

    def start(self, *arguments, command="run"):
        """In a process group of its own, and from outside the campaign."""
        (self.root / "calls.jsonl").unlink(missing_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.root.parent, suffix=".log", delete=False) as log:
            process = subprocess.Popen(
                [*self.launcher, *DETOXEVAL, command, "-d", self.root, *arguments],
                env=self.env,
                cwd=self.root.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        process.log, process.before = Path(log.name), self._identities()
        return process

    def finish(self, process, code=0):
        process.wait(timeout=600)
        outcome = self._outcome(process.returncode, process.log.read_text(), process.before)
        assert outcome.code == code, outcome.text
        assert not re.search(r'Traceback|File ".*", line \d+, in', outcome.text), outcome.text
        return outcome

    def run(self, *arguments, code=0, command="run"):
        return self.finish(self.start(*arguments, command=command), code)

    def update(self, *targets, code=0):
        """Like `run`, in a tenth of a second."""
        (self.root / "calls.jsonl").unlink(missing_ok=True)
        before, text, ended = self._identities(), io.StringIO(), 0
        with redirect_stdout(text), redirect_stderr(text), mock.patch.dict(os.environ, self.env):
            try:
                in_process.run(self.root, *targets)
            except DetoxevalError as error:
                print(error)
                ended = 1
        assert ended == code, text.getvalue()
        return self._outcome(ended, text.getvalue(), before)

    def call(self, command, *arguments, code=0):
        """What a command that starts no workflow prints, or its error."""
        result = CliRunner().invoke(app, [command, "-d", str(self.root), *arguments])
        assert isinstance(result.exception, DetoxevalError | SystemExit | None), result.exception
        assert result.exit_code == code, result.output
        return (
            str(result.exception) if isinstance(result.exception, DetoxevalError) else result.output
        )

    def calls(self):
        path = self.root / "calls.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    def wait_for(self, event, process):
        def found():
            assert process.poll() is None, process.log.read_text()
            return next((call for call in self.calls() if call["event"] == event), None)

        return wait_until(found)

    def table(self, name):
        data = (self.results / name).read_bytes()
        return pl.read_parquet(data) if name.endswith(".parquet") else pl.read_csv(data)

    def record(self, prefix=""):
        return json.loads((self.results / prefix / "run.json").read_text())

    def published(self):
        """Every result but the record of the run, which holds times."""
        return {
            name: self.table(name).rows() if name.endswith(".parquet") else path.read_bytes()
            for name in self._identities()
            if (path := self.results / name).name != "run.json"
        }

    def assert_as_from_scratch(self):
        root = Path(tempfile.mkdtemp(dir=self.root.parent)) / "scratch"
        derived = (
            "results",
            ".detoxeval",
            "cache",
            "kept",
            ".snakemake",
            "retired",
            "behaviour.json",
        )
        shutil.copytree(self.root, root, ignore=shutil.ignore_patterns(*derived))
        scratch = Campaign(root)
        scratch.configure(cache=None, shards=None)
        scratch.update()
        assert self.published() == scratch.published()

    def _outcome(self, code, text, before):
        after = self._identities()
        rewritten = {name for name in after if after[name] != before.get(name)}
        return Outcome(code, text, self.calls(), rewritten)

    def _identities(self):
        files = (path for path in self.results.rglob("*") if path.is_file())
        return {
            path.relative_to(self.results).as_posix(): (path.stat().st_ino, path.stat().st_mtime_ns)
            for path in files
        }


def wait_until(condition, seconds=180, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "Waited in vain."
        time.sleep(pause)
    return found


def partitions(teams, languages):
    metrics = ("sta", "sim", "fl")
    return {f"scores/{t}/{lang}/{m}.parquet" for t in teams for lang in languages for m in metrics}
