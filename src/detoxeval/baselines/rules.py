"""The baselines that need no model: duplicate and delete."""

import logging
import re
from collections.abc import Collection
from functools import cache
from typing import Any

from detoxeval.baselines.systems import Rule, Surroundings
from detoxeval.config.baselines import Baseline
from detoxeval.ingest.reader import read_lexicon
from detoxeval.ingest.uploads import upload_digest


def duplicate(_: Baseline, languages: list[str], __: Surroundings) -> Rule:
    """The baseline that copies each source."""
    return Rule("duplicate", languages, lambda source, _: source)


def delete(settings: Baseline, languages: list[str], around: Surroundings) -> Rule:
    """The baseline that drops a lexicon's words."""
    files = around.files(settings.lexicon)
    lexicon = cache(lambda: read_lexicon(files, around.limits))
    identity = f"delete {upload_digest(files)}"
    return Rule(identity, languages, lambda source, lang: without(lexicon(), source, lang))


def without(lexicon: Collection[str], text: str, lang: str) -> str:
    """Drop the lexicon's words. As in the task's baseline, words are lower-cased and it is not."""
    if lang == "zh":
        return "".join(word for word in chinese_words(text) if word not in lexicon)
    return " ".join(word for word in re.split(r"\s+", text) if word.lower() not in lexicon)


def chinese_words(text: str) -> list[str]:
    return list(_jieba().cut(text))


@cache
def _jieba() -> Any:
    import jieba

    jieba.setLogLevel(logging.WARNING)
    segmenter = jieba.Tokenizer()
    # Built in memory. Left alone, jieba trusts a file of a fixed name in the shared /tmp.
    segmenter.FREQ, segmenter.total = segmenter.gen_pfdict(segmenter.get_dict_file())
    segmenter.initialized = True
    return segmenter
