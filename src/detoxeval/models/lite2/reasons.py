"""From the critic's logits for tokens to stretches of a text, as positions of characters."""

import re

import numpy as np

from detoxeval.models.lite.heads import Array
from detoxeval.models.lite2.weights import TOXIC_WORDS

Span = tuple[int, int]

_NOTHING = (0, 0)
_NEARLY = 2.0  # How far below the highest logit a token may be, and still be named.
# Without spaces, nothing says where a word ends, so a Chinese or Japanese token stands for itself.
_LETTER = re.compile(
    r'[^\s.,!?…:;()"«»“”¿¡।،؟።፣—–\u3001-\u9fff\uff00-\uff65'
    r"\u2600-\u27bf\U0001f000-\U0001faff]"  # Emoji.
)


def toxic_spans(text: str, places: Array, logits: Array) -> list[int]:
    """The starts and ends of the `TOXIC_WORDS` rudest words, in order. Unused ones are empty.

    `places` has the start and the end of each token.
    """
    logits = _of_words(places, logits)
    spans: list[Span] = []
    for at in np.argsort(-logits, kind="stable"):
        if logits[at] <= logits.max() - _NEARLY or len(spans) == TOXIC_WORDS:
            break
        start, end = _around(text, places, logits, int(at))
        if not any(start < other_end and other_start < end for other_start, other_end in spans):
            spans.append((start, end))
    return [end for span in sorted(spans) + [_NOTHING] * (TOXIC_WORDS - len(spans)) for end in span]


def changed_span(text: str, places: Array, logits: Array, of_other_text: Array) -> Span:
    """The words of one text that differ most from the other. Empty if the change is all there.

    `logits` may end early, with that of the closing marker, if the text was shortened.
    """
    logits = _of_words(places[: len(logits) - 1], logits[:-1])
    if logits.max() <= of_other_text.max() - 2 * _NEARLY:
        return _NOTHING
    return _around(text, places, logits, int(logits.argmax()))


def _of_words(places: Array, logits: Array) -> Array:
    """The logits without those of the markers at a text's ends, which stand for no character."""
    return np.where(places[:, 1] > places[:, 0], logits, -np.inf)


def _around(text: str, places: Array, logits: Array, at: int) -> Span:
    """The whole words of a token, and of its neighbours with nearly as high a logit."""
    first = last = at
    while first > 0 and logits[first - 1] > logits[at] - _NEARLY / 2:
        first -= 1
    while last + 1 < len(logits) and logits[last + 1] > logits[at] - _NEARLY / 2:
        last += 1
    start, end = int(places[first, 0]), int(places[last, 1])
    while start < end and text[start].isspace():
        start += 1
    while 0 < start < len(text) and _LETTER.match(text[start]) and _LETTER.match(text[start - 1]):
        start -= 1
    while 0 < end < len(text) and _LETTER.match(text[end - 1]) and _LETTER.match(text[end]):
        end += 1
    return start, end
