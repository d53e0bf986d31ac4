"""Notice texts that are not in their sources' order, by the words that a rewrite keeps."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from detoxeval.core.scripts import words_of

# Not \W, which would cut Hindi words at every vowel sign.
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~¡-¿‐-‧،؟।።፣、。！，：？]")
_SAMPLE = 500
_CLEAR_FIT = 0.5
_LEAST_ROWS, _LEAST_SHARE = 2, 0.02


class SourceWords:
    """The words of a test set's sources. A word weighs more, the fewer sources have it."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._words = [_words(source) for source in sources]
        self._rows_with: dict[str, list[int]] = defaultdict(list)
        for row, words in enumerate(self._words):
            for word in words:
                self._rows_with[word].append(row)

    def misplaced(self, texts: Mapping[int, str]) -> dict[int, int]:
        """By row, the other row that its text belongs to. Empty unless enough show another order.

        A text belongs elsewhere if it fits that source clearly, and twice as well both as it fits
        its own and as the text that stands there does.
        """
        answered = [row for row, text in sorted(texts.items()) if text.strip()]
        sample = answered[:: len(answered) // _SAMPLE + 1]
        moves = {}
        for row in sample:
            words = _words(texts[row])
            own = self._fit(words, row)
            if own >= _CLEAR_FIT or (other := self._likeliest_row(words)) is None:
                continue
            in_its_place = self._fit(_words(texts.get(other, "")), other)
            if self._fit(words, other) >= max(_CLEAR_FIT, 2 * own, 2 * in_its_place):
                moves[row] = other
        # One text that is given for many rows is a system's fault, and no other order.
        enough = len(set(moves.values())) >= max(_LEAST_ROWS, _LEAST_SHARE * len(sample))
        return moves if enough else {}

    def _weight(self, word: str) -> float:
        return math.log((len(self._words) + 1) / (len(self._rows_with.get(word, ())) or 1))

    def _fit(self, words: set[str], row: int) -> float:
        """Dice's coefficient over weighted words, from 0 to 1."""
        source = self._words[row]
        total = math.fsum(map(self._weight, (*words, *source)))
        return 2 * math.fsum(map(self._weight, words & source)) / total if total else 0.0

    def _likeliest_row(self, words: set[str]) -> int | None:
        """Of the sources that have most of the text's rarest words, the one that fits best."""
        known = sorted(word for word in words if word in self._rows_with)
        rarest = sorted(known, key=self._weight, reverse=True)[:6]
        votes = Counter(row for word in rarest for row in self._rows_with[word])
        rows = [row for row, _ in votes.most_common(5)]
        return max(rows, key=lambda row: self._fit(words, row), default=None)


def _words(text: str) -> set[str]:
    return set(words_of(_PUNCTUATION.sub(" ", text.casefold())))
