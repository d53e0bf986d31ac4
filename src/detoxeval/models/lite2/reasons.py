"""From the logits of tokens to the words to blame, as positions of characters."""

import re

import numpy as np
from numpy.typing import NDArray

from detoxeval.models.base import Ids

Span = tuple[int, int]
NOTHING = (0, 0)

_NEARLY = 2.0  # How far below the highest logit a token may be, and still be named.
# Without spaces, nothing says where a word ends, so a Chinese or Japanese token stands for itself.
_LETTER = re.compile(
    r'[^\s.,!?…:;()"«»“”¿¡।،؟።፣—–\u3001-\u9fff\uff00-\uff65'
    r"\u2600-\u27bf\U0001f000-\U0001faff]"  # Emoji.
)


def blamed(
    text: str, places: Ids, logits: NDArray[np.float32], least: float, most: int
) -> list[Span]:
    """`most` spans: those of the highest logits above `least` in the text's order, then empty ones.

    `places` has the start and the end of each token.
    """
    spans: list[Span] = []
    least = max(least, logits.max(initial=least) - _NEARLY)
    for at in np.argsort(-logits, kind="stable"):
        if logits[at] <= least or len(spans) == most:
            break
        start, end = _around(text, places, logits, int(at))
        if start < end and not any(start < last and first < end for first, last in spans):
            spans.append((start, end))
    return sorted(spans) + [NOTHING] * (most - len(spans))


def _around(text: str, places: Ids, logits: NDArray[np.float32], at: int) -> Span:
    """The whole words of a token, and of its neighbours with nearly as high a logit."""
    first = last = at
    while first > 0 and logits[first - 1] > logits[at] - _NEARLY / 2:
        first -= 1
    while last + 1 < len(logits) and logits[last + 1] > logits[at] - _NEARLY / 2:
        last += 1
    start, end = int(places[first, 0]), int(places[last, 1])
    while start < end and text[start].isspace():
        start += 1
    while start < end and text[end - 1].isspace():
        end -= 1
    while 0 < start < len(text) and _LETTER.match(text[start]) and _LETTER.match(text[start - 1]):
        start -= 1
    while 0 < end < len(text) and _LETTER.match(text[end - 1]) and _LETTER.match(text[end]):
        end += 1
    return start, end
