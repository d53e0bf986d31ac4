"""A generator that runs any program on the sources. The cue is the language's code."""

import json
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from detoxeval.core.errors import ModelError, count
from detoxeval.models.generation.base import Generator, Written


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
