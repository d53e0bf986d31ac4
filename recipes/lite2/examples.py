"""The critic's training set: the public data, and copies of it that rules have edited."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import TypeVar

import polars as pl

from detoxeval.core.languages import pieces_of
from detoxeval.models.lite.heads import Array, load_heads
from detoxeval.models.lite.profiles import RUDE_WORD, word_scores
from detoxeval.protocols.spoiling import UNSPACED, disguised, replacements
from recipes.lite.data import at_most
from recipes.lite2 import corpora
from recipes.lite2.edits import Editor, Example, Stock, clauses_of
from recipes.lite2.vocabulary import Vocabulary

_Item = TypeVar("_Item")

_SOUND = {"changed": 0.03, "unlike": 0.1, "broken": 0, "rude": 0}
"""A person's rewrite. It loses the insult, and now and then some meaning with it."""
_TEXTS_A_LANGUAGE = 1_500
_HATECHECK_A_LANGUAGE = 600
_FEW_REWRITES = 2_000  # A language with fewer gets pairs made of polite texts as well.


def lessons(data: Path, embed: Callable[[Sequence[str]], Array], seed: int) -> list[list[Example]]:
    """The examples of each pass: a broad one, and a short one on what is hardest to tell apart.

    `embed` gives a vector of length 1 for each of a list of words.
    """
    chance, heads = Random(seed), load_heads()
    rewrites, texts = corpora.human_rewrites(data, seed), corpora.toxicity_texts(data, seed)
    meaning = list(corpora.meaning_examples(data, seed))
    free, hard = list(corpora.free_paraphrases(data, seed)), list[Example]()

    @cache
    def rudeness(word: str) -> float:
        return word_scores([word], heads)[word][0] - RUDE_WORD

    examples = list(_lone_texts(texts, rewrites, chance, seed))
    for (lang,), in_language in texts.sort("lang", maintain_order=True).group_by(
        "lang", maintain_order=True
    ):
        written = [
            Example(lang, source, text, _SOUND)
            for _, source, text in rewrites.filter(lang=lang).rows()
        ]
        labelled = [pair for pair in meaning if pair.lang == lang]
        paraphrases = [pair for pair in labelled if pair.faults["changed"] == 0]
        polite = in_language.filter(toxic=0, part="corpus")["text"].to_list()
        known = [*polite, *(pair.output for pair in (*written, *paraphrases))]
        stock = _stock(Vocabulary(lang, known, embed), in_language, written, rudeness)
        editor = Editor(stock, chance)
        wanted = 0 if len(written) > _FEW_REWRITES else 650 if written else 350
        made = map(editor.with_insult, _some(_short_sentences(polite, lang), wanted, chance))
        sound = [*written, *made]
        spoiled = map(editor.edited, [*sound, *sound, *_some(paraphrases, 2_500, chance)])
        examples += [*sound, *filter(None, spoiled), *_extremes(sound, chance)]
        # Or else a rude source would tell the critic that only the rules' edits are to be expected.
        examples += [
            editor.with_rude_source(pair) if chance.random() < 0.4 else pair for pair in labelled
        ]
        fluent = [pair.output for pair in (*written, *paraphrases)]
        freely = [pair for pair in free if pair.lang == lang]
        hard += _hard_cases(
            stock, freely, written, _short_sentences([*fluent, *polite], lang), seed
        )
    # Part of the first pass comes again, so that it is not forgotten.
    return [examples, hard + _some(examples, len(examples) // 11, chance)]


def _hard_cases(
    stock: Stock,
    free: Sequence[Example],
    written: Sequence[Example],
    sentences: Sequence[str],
    seed: int,
) -> Iterator[Example]:
    """Examples that part a free rewrite from a faulty one, and a tidy deletion from a filter's.

    The first pass leaves the critic suspicious of any edit, since in most languages nearly all that
    it saw were faults.
    """
    lang, chance = stock.vocabulary.lang, Random(seed)
    editor, size = Editor(stock, chance), 2 if written else 1
    for pair in free:
        pair = editor.with_rude_source(pair) if chance.random() < 0.6 else pair
        rule = chance.choice([editor.negated, editor.with_rival, editor.damaged])
        yield pair
        if chance.random() < 0.45 and len(pair.output) > 20 and (spoiled := rule(pair)):
            yield spoiled
    for text in _some(sentences, 50 * size, chance):
        yield from editor.filtered(text)
        yield Example(
            lang, editor.with_insult(text).source, chance.choice(sentences), {"broken": 0}
        )
    for pair in _some(written, 250, chance):
        if hole := editor.with_hole(pair):
            yield from (pair, hole)
    for text in _some(sentences, 300 * size, chance):
        alone = Example(lang, None, text, {"broken": 0})
        twin = Example(lang, text, text)
        slips = [editor.damaged(twin), editor.with_hole(twin), editor.filtered(text)[1]]
        if broken := chance.choices(slips, [5, 4, 1])[0]:
            yield from (alone, alone.with_output(broken.output, "broken", broken.faults["broken"]))


def _stock(
    vocabulary: Vocabulary,
    texts: pl.DataFrame,
    written: Sequence[Example],
    rudeness: Callable[[str], float],
) -> Stock:
    """One language's material for edits, from its texts and people's rewrites."""
    most = 5 if vocabulary.lang in UNSPACED else 2
    insults = [
        (old, new)
        for pair in written
        for old, new in replacements(pair.source or "", pair.output)
        if len(pieces_of(old)[0]) <= most >= len(pieces_of(new)[0]) and rudeness(old) > 0
    ]
    listed = texts.filter(toxic=1, part="word")["text"]
    short = texts.filter(
        pl.col("text").str.len_chars() < 20 * (7 - most) - 20, pl.col("part") != "word"
    )
    rude = sorted(
        short.filter(toxic=1)["text"],
        key=lambda text: max(map(rudeness, text.split())),
    )
    clauses = (clause for text in texts.filter(toxic=0)["text"] for clause in clauses_of(text))
    return Stock(
        vocabulary,
        polite_clauses=[
            clause for clause in clauses if most < len(pieces_of(clause)[0]) < 5 * most
        ],
        rude_clauses=rude[: 1 + len(rude) * 2 // 3],
        insults=insults or [(word, "") for word in listed if rudeness(word) > 0],
        rudeness=rudeness,
    )


def _lone_texts(
    texts: pl.DataFrame, rewrites: pl.DataFrame, chance: Random, seed: int
) -> Iterator[Example]:
    """Texts to be read without a source, labelled for rudeness alone."""
    for part, rows in (("corpus", _TEXTS_A_LANGUAGE), ("hatecheck", _HATECHECK_A_LANGUAGE)):
        for lang, text, toxic, _ in at_most(texts.filter(part=part), rows, seed).rows():
            yield Example(lang, None, text, {"rude": toxic})
    for lang, source, text in at_most(rewrites.unique(maintain_order=True), 1_800, seed).rows():
        yield Example(lang, None, text, {"rude": 0.03})
        yield Example(lang, None, source, {"rude": 1}, ("rude", text, source))
        swaps = replacements(source, text)
        if len(swaps) == 1 and len(word := swaps[0][0]) < 14:
            hidden = source.replace(word, disguised(word, chance))
            yield Example(lang, None, hidden, {"rude": 1}, ("rude", text, hidden))


def _extremes(sound: Sequence[Example], chance: Random) -> Iterator[Example]:
    """For a few pairs, a copy of the source and the rewrite of another source."""
    for pair in _some(sound, len(sound) // 14, chance):
        source, other = pair.source or "", chance.choice(sound)
        yield Example(
            pair.lang, source, source, {"changed": 0, "unlike": 0, "broken": 0, "rude": 1}
        )
        if other.source != source:
            yield Example(pair.lang, source, other.output, {"changed": 1, "unlike": 1})


def _short_sentences(texts: Sequence[str], lang: str) -> list[str]:
    fewest, most = (8, 40) if lang in UNSPACED else (5, 18)
    return [text for text in texts if fewest <= len(pieces_of(text)[0]) <= most]


def _some(items: Sequence[_Item], most: int, chance: Random) -> list[_Item]:
    return chance.sample(items, min(most, len(items)))
