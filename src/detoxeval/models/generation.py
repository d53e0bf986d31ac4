"""Systems that rewrite a text: (source, cue) → (output, state).

The cue is what the system needs to know of the row's language: a prompt, or a code.
"""

import json
import re
import shlex
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from detoxeval.core.errors import ModelError, count
from detoxeval.models.base import Input, Tokens, spell, unspell

TEXT = "{text}"
"""In a prompt, where the source goes."""
ENGLISH, HINGLISH = "eng_Latn", "hinglish"
"""The two cues of backtranslation that NLLB plays no part in."""
STATES = {
    "refused": "refused, and left empty",
    "empty": "with no output, and left empty",
    "cut_off": "cut off at a limit of length",
}

_NO_TEXT = re.compile("[\\x00\\ud800-\\udfff]")  # No submission may hold these.


class Written(NamedTuple):
    """One output, and its state: 'ok' or a key of `STATES`."""

    text: str
    state: str = "ok"


class Generator(ABC):
    """A `Model` whose values are texts. A subclass supplies `rewrite`."""

    device: str
    budget: int
    workers = 1

    @abstractmethod
    def rewrite(self, sources: Sequence[str], cues: Sequence[str]) -> list[Written]:
        """Rewrite each source, keeping their order."""

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        return [tuple(map(spell, texts)) for texts in inputs]

    def at_limit(self, tokens: Tokens) -> bool:
        return False

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.object_]:
        sources, cues = ([unspell(tokens[at]) for tokens in batch] for at in (0, 1))
        written = [
            Written(_NO_TEXT.sub("\ufffd", row.text), row.state)
            if row.text.strip() or row.state != "ok"
            else Written("", "empty")
            for row in self.rewrite(sources, cues)
        ]
        return np.array(written, object)


def without_thinking(reply: str) -> str:
    """A reply without the reasoning that a model puts in `<think>` tags."""
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


class Command(Generator):
    """Sends the program one line for each source, and reads its outputs back."""

    device = "command"
    # Some thousands of rows: a program may take long to start, and a crash loses its whole call.
    budget = 200_000

    def __init__(
        self,
        folders: Mapping[str, Path],
        device: str,
        fast: bool,
        *,
        command: list[str],
        format: str,
        cwd: str | None = None,
        **_: object,
    ) -> None:
        self._command, self._jsonl, self._cwd = command, format == "jsonl", cwd

    def rewrite(self, sources: Sequence[str], cues: Sequence[str]) -> list[Written]:
        calls: dict[str, list[int]] = {}
        for at, lang in enumerate(cues):
            calls.setdefault(lang if self._mentions("{lang}") else "", []).append(at)
        outputs: dict[int, str] = {}
        for lang, places in calls.items():
            lines = self._call([self._line(at, sources[at], cues[at]) for at in places], lang)
            outputs |= _by_id(lines, places) if self._jsonl else _by_position(lines, places)
        return [Written(outputs.get(at, "")) for at in range(len(sources))]

    def _mentions(self, mark: str) -> bool:
        return any(mark in word for word in self._command)

    def _line(self, at: int, source: str, lang: str) -> str:
        if self._jsonl:
            return json.dumps({"id": at, "text": source, "lang": lang})
        return " ".join(source.splitlines())

    def _call(self, lines: list[str], lang: str) -> list[str]:
        data = "".join(f"{line}\n" for line in lines).encode()
        with tempfile.TemporaryDirectory() as folder:
            given, made = Path(folder, "input"), Path(folder, "output")
            given.write_bytes(data)
            words = self._command
            for mark, value in {"{input}": given, "{output}": made, "{lang}": lang}.items():
                words = [word.replace(mark, str(value)) for word in words]
            to_file = self._mentions("{output}")
            try:
                ended = subprocess.run(
                    words,
                    input=data,
                    stdout=None if to_file else subprocess.PIPE,
                    check=True,
                    cwd=self._cwd,
                )
                text = (made.read_bytes() if to_file else ended.stdout).decode("utf-8-sig")
            except subprocess.CalledProcessError as error:
                command = shlex.join(self._command)
                raise ModelError(f"`{command}` ended with exit {error.returncode}.") from None
            except (OSError, UnicodeError) as error:
                raise ModelError(f"`{shlex.join(self._command)}` gave no text: {error}") from None
        return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n") if text]


def _by_position(lines: list[str], places: list[int]) -> dict[int, str]:
    if len(lines) != len(places):
        raise ModelError(
            f"it wrote {count(len(lines), 'line')} for {count(len(places), 'source')}, so they "
            "cannot be matched. It must write an empty line for a row that it fails on, and "
            "nothing else."
        )
    return dict(zip(places, lines, strict=True))


def _by_id(lines: list[str], places: list[int]) -> dict[int, str]:
    outputs: dict[int, str] = {}
    open_ids = set(places)
    for number, line in enumerate(lines, start=1):
        try:
            row = json.loads(line)
            open_ids.remove(row["id"])
            outputs[row["id"]] = (row["text"] or "") + ""
        except (ValueError, KeyError, TypeError):
            raise ModelError(
                f"line {number} of its output is not an object with a `text` and an `id` that it "
                f"was given and has not yet answered: {line[:80]!r}"
            ) from None
    return outputs
