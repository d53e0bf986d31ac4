"""A judge behind an OpenAI-compatible API, and the reading of its replies."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detoxeval.judge.questions import REFUSED, STATES, UNPARSABLE, Prompter
from detoxeval.models.base import Input, Tokens, spell, unspell
from detoxeval.models.chat import Chat


class RemoteJudge:
    """The `Model` that asks the API, and gives all the probability to the one outcome."""

    device = "api"
    budget = 1  # One call to a batch, so that each is stored as soon as it is answered.

    def __init__(
        self,
        folders: Mapping[str, Path],
        device: str,
        fast: bool,
        *,
        template: str,
        answers: list[str],
        **service: Any,
    ) -> None:
        self._chat, self._prompter, self._answers = Chat(**service), Prompter(template), answers
        self.workers = self._chat.concurrency

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        return [(spell(self._prompter(texts)),) for texts in inputs]

    def at_limit(self, tokens: Tokens) -> bool:
        return False

    def compute(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        outcomes = [self._ask(unspell(ids)) for (ids,) in batch]
        possible = (*self._answers, *STATES)
        return np.array(
            [[outcome == option for option in possible] for outcome in outcomes], np.float32
        )

    def _ask(self, prompt: str) -> str:
        text, refused, cut_off = self._chat.ask(prompt)
        return REFUSED if refused else parse_answer(text, self._answers, cut_off=cut_off)


_REFUSAL = re.compile(
    r"\bi(['’]m| am) (sorry|unable|not able)\b|\bi (can ?not|can['’]t|won['’]t|will not)\b"
    r"|\bas an ai\b"
)
_ECHO = re.compile(r"\W*text\d[*_]*:")
_QUOTED = re.compile(r"\"[^\"]*\"|“[^”]*”|(?<!\w)'.*'(?!\w)")
_LABEL = re.compile(r"^\W*(final )?answer\W*")


def parse_answer(reply: str, answers: Sequence[str], *, cut_off: bool) -> str:
    """Read a reply as one of `answers` or of `STATES`. One with two readings is no answer."""
    said = re.sub(r"\btext (\d)", r"text\1", reply.rpartition("</think>")[2].lower())
    named = set(answers) & set(re.findall(r"[^\W_]+", said))
    if "<think>" in said:
        return UNPARSABLE
    if cut_off:  # The last word may be the start of another, as 'no' is of 'not'.
        said = re.sub(r"\w+$", "", said)
    # 'text1:' begins a copy of the prompt, and what is quoted is the judged text's own.
    lines = [line for line in said.splitlines() if line.strip() and not _ECHO.match(line)]
    words = [re.findall(r"[^\W_]+", _LABEL.sub("", line)) for line in lines]
    alone = {line[0] for line in words if len(line) == 1 and line[0] in answers}
    if len(alone) == 1:
        return str(alone.pop())
    if _REFUSAL.search(_QUOTED.sub("", said)):
        return REFUSED
    if alone or not lines:
        return UNPARSABLE
    # 'Yes, they agree' is an answer. 'text1 is less toxic' and 'No doubt they agree' are not.
    opening = re.match(r"\W*(\w+)[*_\"']*\s*[,.:;!(–—-]", _LABEL.sub("", lines[0]))
    return opening[1] if opening and named == {opening[1]} else UNPARSABLE
