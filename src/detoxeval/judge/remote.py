"""A judge behind an OpenAI-compatible API, and the reading of its replies."""

import logging
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detoxeval.core.errors import ModelError
from detoxeval.judge.questions import REFUSED, STATES, UNPARSABLE, Prompter
from detoxeval.models.base import Input, Tokens, spell, unspell
from detoxeval.models.chat import Chat, RejectedRequestError
from detoxeval.models.generation import without_thinking
from detoxeval.models.kinds import BRIEF_REQUEST

_ROOM = 4_000  # Tokens, for a model that thinks before it answers.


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
        request: dict[str, Any] | None,
        **service: Any,
    ) -> None:
        self._chat, self._prompter, self._answers = Chat(**service), Prompter(template), answers
        self.workers = self._chat.concurrency
        self._is_given = request is not None
        self._request = BRIEF_REQUEST if request is None else request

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
        """The outcome. Unless the user gave the request, it is changed until the model takes it."""
        request, has_replied, outcome = self._request, False, UNPARSABLE
        while True:
            try:
                text, refused, cut_off = self._chat.ask(prompt, request)
            except RejectedRequestError as error:
                if has_replied:  # The server has no room for a longer reply, so the first stands.
                    return outcome
                if self._is_given or (changed := self._without_fault(request, error)) == request:
                    raise
                request = self._request = changed
                continue
            outcome = REFUSED if refused else parse_answer(text, self._answers, cut_off=cut_off)
            may_grow = not self._is_given and request.get("max_tokens", _ROOM) < _ROOM
            # The start of a thought can read like a refusal: "I can't tell yet".
            if not (may_grow and cut_off and outcome in (UNPARSABLE, REFUSED)):
                return outcome
            request, has_replied = request | {"max_tokens": _ROOM}, bool(without_thinking(text))
            if not has_replied:  # It thinks first, so it will always need the room.
                self._request = request

    def _without_fault(self, request: dict[str, Any], error: ModelError) -> dict[str, Any]:
        """`request` as the server asks for it, or unchanged if its complaint is not known."""
        changed = dict(request)
        if "max_tokens" in request and "max_completion_tokens" in str(error):
            changed["max_completion_tokens"] = _ROOM
            del changed["max_tokens"]
        elif "temperature" in request and "temperature" in str(error).lower():
            del changed["temperature"]
            _warn_of_sampling(self._chat.model)
        return changed


@cache
def _warn_of_sampling(model: str) -> None:
    message = "Warning: %s takes no temperature of 0, so its verdicts are sampled."
    logging.getLogger(__name__).warning(message, model)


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
