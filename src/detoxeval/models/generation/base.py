"""The base class of all generators, and the form of what they write."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
