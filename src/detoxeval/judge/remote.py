"""A judge behind an OpenAI-compatible API."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detoxeval.judge.prompting import REFUSED, STATES, Prompter, parse_answer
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
