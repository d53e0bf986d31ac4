"""What the rules know of a language's words: which are common, and which are near in meaning."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from random import Random

import numpy as np

from detoxeval.models.lite.heads import Array
from detoxeval.protocols.spoiling import PUNCTUATION, UNSPACED, rules_for

_SIZE, _FUNCTION_WORDS, _NEIGHBOURS = 2_500, 60, 40
# Bands of the cosine between two words. Between them, a word may or may not mean the same.
_SYNONYM, _UNLIKE = 0.91, 0.72
_CROWD = 12


def words_in(text: str, lang: str) -> list[str]:
    """A text's words. Without spaces, any two neighbouring ideographs may be one."""
    if lang in UNSPACED:
        return re.findall(r"(?=([\u4e00-\u9fff]{2}))", text)
    return re.findall(f"[^{PUNCTUATION}]+", text)


class Vocabulary:
    """One language's common words."""

    def __init__(
        self, lang: str, texts: Iterable[str], embed: Callable[[Sequence[str]], Array]
    ) -> None:
        """`embed` gives a vector of length 1 for each word."""
        self.lang, self.rivals = lang, rules_for(lang).rivals
        counts = Counter(word for text in texts for word in words_in(text, lang))
        common = [word for word, _ in counts.most_common(_FUNCTION_WORDS + _SIZE)]
        self.function_words, self.words = common[:_FUNCTION_WORDS], common[_FUNCTION_WORDS:]
        self.rare_words = [word for word, count in counts.items() if count == 1 and len(word) > 3]
        self._places = {word: at for at, word in enumerate(self.words)}
        self._vectors = embed(self.words)
        self._listed = {word.lower() for group in self.rivals for word in group}

    def __contains__(self, word: str) -> bool:
        return word in self._places

    def synonym(self, word: str, chance: Random) -> str | None:
        """Another word that the encoder takes to mean the same, if there is one."""
        others = self._others(word)
        # Words that the encoder does not know are all near each other.
        if len(others) < _CROWD or others[_CROWD - 1][1] > _SYNONYM - 0.04:
            return None
        near = [other for other, cosine in others[:_CROWD] if cosine > _SYNONYM]
        safe = [
            other
            for other in near
            if not {word.lower(), other.lower()} & self._listed and other.isalpha()
        ]
        return chance.choice(safe) if safe else None

    def related(self, word: str, chance: Random) -> str:
        """A word of a like kind and form, which means something else."""
        if word not in self:
            candidates = chance.sample(self.rare_words, min(_NEIGHBOURS, len(self.rare_words)))
        else:
            unlike = [other for other, cosine in self._others(word) if cosine < _UNLIKE]
            candidates = unlike[:_NEIGHBOURS] or self.words
        return max(
            chance.sample(candidates, min(8, len(candidates))),
            key=lambda other: (other.istitle() == word.istitle()) + (other[-1] == word[-1]),
        )

    def inflected(self, word: str, chance: Random) -> str | None:
        """Another word with the same stem, if there is one."""
        stem = word[: max(3, len(word) - 2)]
        forms = [
            other
            for other in self.words
            if other.startswith(stem) and other != word and len(other) <= len(word) + 3
        ]
        return chance.choice(forms) if forms else None

    def _others(self, word: str) -> list[tuple[str, float]]:
        """The words with another stem, each with its cosine with `word`, the nearest first."""
        cosines = self._vectors @ self._vectors[self._places[word]]
        order = np.argsort(-cosines, kind="stable")[:600]
        stem = word[: 1 if self.lang in UNSPACED else 3].lower()
        return [
            (self.words[at], cosine)
            for at, cosine in zip(order.tolist(), cosines[order].tolist(), strict=True)
            if stem not in self.words[at].lower()
        ]
