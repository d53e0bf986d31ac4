"""Similarities that count words and need no model, from 0 to 1."""

from collections.abc import Callable
from functools import cache
from typing import Any

from detoxeval.core.scripts import words_of


def bleu(source: str, output: str) -> float:
    """sacreBLEU's sentence BLEU of the output against the source."""
    return min(1.0, float(_bleu().sentence_score(_spaced(output), [_spaced(source)]).score) / 100)


def meteor(source: str, output: str) -> float:
    """NLTK's METEOR: exact words, Porter stems and, where WordNet is installed, synonyms."""
    from nltk.translate.meteor_score import single_meteor_score

    before, after = (_bleu().tokenizer(_spaced(text)).split() for text in (source, output))
    synonyms = {} if has_wordnet() else {"wordnet": _NoSynonyms()}
    return float(single_meteor_score(before, after, **synonyms))


LEXICAL: dict[str, Callable[[str, str], float]] = {"bleu": bleu, "meteor": meteor}


@cache
def has_wordnet() -> bool:
    from nltk.corpus import wordnet

    try:
        wordnet.ensure_loaded()
    except LookupError:
        return False
    return True


class _NoSynonyms:
    def synsets(self, word: str) -> list[object]:
        return []


@cache
def _bleu() -> Any:
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(effective_order=True)


def _spaced(text: str) -> str:
    return " ".join(words_of(text))
