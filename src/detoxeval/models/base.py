"""The interface of every kind of model, and its batching. Importing this costs no torch."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Input = tuple[str | None, ...]
Ids = NDArray[np.int32]
Tokens = tuple[Ids, ...]

_FILL = b"\xff"  # No part of UTF-8.


class Model(Protocol):
    """Maps texts to values. A value depends on the token ids alone, so equal ids tie exactly.

    One with a true `tokenizes_ahead` lets `tokenize` run beside `compute`, to keep a GPU busy.
    """

    device: str
    budget: int
    """How many tokens one call of `compute` should get."""
    workers: int
    """How many threads should call `compute` at once."""

    def tokenize(self, inputs: Sequence[Input]) -> list[Tokens]:
        """One sequence of ids for each text of each input."""

    def at_limit(self, tokens: Tokens) -> bool:
        """Whether the input fills all that the model reads, so that its end was likely cut off."""

    def compute(self, batch: Sequence[Tokens]) -> NDArray[Any]:
        """One row of values for each input. Raises `MemoryError` if a smaller batch may fit."""


@runtime_checkable
class Sharing(Protocol):
    """A model that saves work when inputs with a text in common come in one batch."""

    budget: int

    def common(self, tokens: Tokens) -> bytes:
        """What such inputs have in common."""


def plan_batches(model: "Model | Sharing", inputs: Sequence[Tokens]) -> list[list[int]]:
    """Group `inputs` into batches for the model, each a list of positions in `inputs`."""
    lengths = [sum(map(len, tokens)) for tokens in inputs]
    if not isinstance(model, Sharing):
        return list(batches(lengths, model.budget))
    order = sorted(range(len(inputs)), key=lambda at: model.common(inputs[at]))
    numbers = np.cumsum([lengths[at] for at in order]) // model.budget
    starts = np.flatnonzero(np.diff(numbers)) + 1
    return [batch.tolist() for batch in np.split(order, starts) if len(batch)]


def spell(text: str | None) -> Ids:
    """A text's bytes as ids, four to a token, for a model that reads the text itself."""
    data = (text or "").encode()
    return np.frombuffer(data + _FILL * (-len(data) % 4), np.int32)


def unspell(ids: Ids) -> str:
    """The inverse of `spell`."""
    return ids.tobytes().rstrip(_FILL).decode()


def batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Positions in `lengths`, grouped so that no batch exceeds `budget` once padded.

    The longest come first, so that a lack of memory shows at once and not after an hour.
    """
    order = sorted(range(len(lengths)), key=lambda position: -lengths[position])
    start = 0
    while start < len(order):
        size = max(1, budget // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size
