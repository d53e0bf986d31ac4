"""(output, source, reference or None) → a COMET model's score, from the worker process."""

import json
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detoxeval.core.errors import ModelError
from detoxeval.core.process import was_given_a_gpu
from detoxeval.models.base import Input, Tokens
from detoxeval.models.comet.environment import SETTINGS, WEIGHTS, find_python


class Comet:
    """The `Model` that starts `worker.py`, and passes each call on to it."""

    workers = 1

    def __init__(self, folders: Mapping[str, Path], device: str, fast: bool) -> None:
        self._worker = subprocess.Popen(
            [find_python(), "-I", Path(__file__).with_name("worker.py")],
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
