"""Any COMET checkpoint, run by `unbabel-comet` in an environment of its own.

That library needs older versions of numpy and transformers than the rest of detoxeval does.
"""

import json
import os
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from platformdirs import user_data_path

from detoxeval.core.errors import ModelError
from detoxeval.core.process import was_given_a_gpu
from detoxeval.models.base import Input, Tokens

SETTINGS = "hparams.yaml"
WEIGHTS = "checkpoints/model.ckpt"


def encoder_name(folder: Path) -> str:
    """The model that a checkpoint names for the tokenizer and the config, which it lacks."""
    try:
        # This loader reads every value as text, so the tags that Lightning may write run nothing.
        return str(yaml.load((folder / SETTINGS).read_bytes(), yaml.BaseLoader)["pretrained_model"])
    except (OSError, yaml.YAMLError, KeyError, TypeError) as error:
        raise ModelError(
            f"{folder} is not a COMET model, which has {WEIGHTS} and a {SETTINGS} with "
            f"'pretrained_model' ({type(error).__name__}: {error})."
        ) from error


VARIABLE = "DETOXEVAL_COMET_PYTHON"

_READY = "ready"


def find_python() -> Path:
    if given := os.environ.get(VARIABLE):
        if not Path(given).is_file():
            raise ModelError(f"{VARIABLE} is {given}, and there is no such file.")
        return Path(given)
    if not (_folder() / _READY).exists():
        raise ModelError(
            "COMET models need an environment of their own. Create it with `detoxeval "
            f"setup-comet`, run with `--sdm conda`, or name a Python that has it in {VARIABLE}."
        )
    return _folder() / "bin/python"


def create(conda_file: Path) -> Path:
    """Create a venv with the packages that the conda file gives to pip, and return its Python."""
    entries = yaml.safe_load(conda_file.read_bytes())["dependencies"]
    packages = next(entry["pip"] for entry in entries if isinstance(entry, dict))
    folder, python = _folder(), _folder() / "bin/python"
    steps = {
        # Anew, since one that another Python made would be left half of each.
        "create the environment": [sys.executable, "-m", "venv", "--clear", str(folder)],
        "install the packages": [str(python), "-I", "-m", "pip", "install", "--quiet", *packages],
    }
    for purpose, command in steps.items():
        print(f"About to {purpose} in {folder}", flush=True)
        if subprocess.run(command, check=False).returncode:
            raise ModelError(
                f"Cannot {purpose}: see the error above. COMET needs Python 3.12 or older. "
                "With a newer one, use `--sdm conda`."
            )
    (folder / _READY).touch()
    return python


def _folder() -> Path:
    return user_data_path("detoxeval") / "comet"


class Comet:
    """The `Model` that starts `comet_worker.py`, and passes each call on to it."""

    workers = 1

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        self._worker = subprocess.Popen(
            [find_python(), "-I", Path(__file__).with_name("comet_worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        weakref.finalize(self, _stop, self._worker)
        weights = folders["weights"]
        paths = (weights / SETTINGS, weights / WEIGHTS, folders.get("encoder", weights))
        given = device == "auto" and was_given_a_gpu()  # Then it must not settle for the CPU.
        loaded = self._ask("load", *map(str, paths), "cuda" if given else device)
        self.device: str = loaded["device"]
        self.budget = 2_048 if self.device == "cpu" else 8_192
        self._limit: int = loaded["limit"]
        self._joins: bool = loaded["joins"]
        self._texts: dict[tuple[bytes, ...], Input] = {}

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        texts = list({text for texts in inputs for text in texts if text is not None})
        encoded = (np.array(ids, np.int32) for ids in self._ask("tokenize", texts))
        ids = dict(zip(texts, encoded, strict=True))
        tokens = [tuple(ids[text] for text in texts if text is not None) for texts in inputs]
        # The library takes texts. Any that give these tokens will do.
        self._texts.update(zip(map(_key, tokens), inputs, strict=True))
        return tokens

    def at_limit(self, tokens: Tokens) -> bool:
        return (sum(map(len, tokens)) if self._joins else len(tokens[0])) >= self._limit

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        scores = self._ask("score", [self._texts[_key(tokens)] for tokens in batch])
        return np.array(scores, np.float32)[:, None]

    def _ask(self, method: str, *arguments: object) -> Any:
        assert self._worker.stdin and self._worker.stdout
        with suppress(BrokenPipeError):  # Then no answer comes, which is reported below.
            self._worker.stdin.write(json.dumps([method, *arguments]).encode() + b"\n")
            self._worker.stdin.flush()
        if not (line := self._worker.stdout.readline()):
            raise ModelError(
                f"the COMET process ended with status {self._worker.wait()}. Its error is above; "
                "if there is none, it may have run out of memory."
            )
        answer = json.loads(line)
        if "error" in answer:
            raise (MemoryError if answer["memory"] else ModelError)(answer["error"])
        return answer["value"]


def _key(tokens: Tokens) -> tuple[bytes, ...]:
    return tuple(ids.tobytes() for ids in tokens)


def _stop(worker: "subprocess.Popen[bytes]") -> None:
    worker.kill()
    worker.communicate()
