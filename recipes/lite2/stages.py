"""Which examples each stage of training sees."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random

from recipes.lite2 import public, spoiled, written
from recipes.lite2.examples import Example, some

_SHORT = 160  # Characters.
_FIRST_TOXICITY_TEXTS = 5_500
_AT_A_STEADY_RATE = 25_200  # Examples.


def first_stage(data: Path, seed: int) -> list[Example]:
    """What is learnt at a steady rate."""
    return _once(data, seed)[:_AT_A_STEADY_RATE]


def second_stage(data: Path, seed: int) -> list[Example]:
    """What is learnt as the rate falls to 0."""
    examples = [*_once(data, seed)[_AT_A_STEADY_RATE:], *_again(data, seed)]
    return some(examples, len(examples), Random(seed + 2))


@cache
def _once(data: Path, seed: int) -> list[Example]:
    """Every labelled pair, with a sample of the rest, shuffled."""
    chance, groups = Random(seed), _learnt_groups()
    pairs = [pair for group in groups for pair in written.pairs(group, chance)]
    peoples = list(public.peoples_rewrites(data, seed))
    examples = [
        *pairs,
        *_lone_texts(groups, 2_000, chance),
        *public.rated_pairs(data, "clef2024"),
        *public.rated_pairs(data, "russe2022"),
        *some(peoples, 1_500, chance),
        *some(list(public.meaning_pairs(data, seed)), 1_200, chance),
        *public.toxicity_texts(data, seed)[:_FIRST_TOXICITY_TEXTS],
        *_by_rule(peoples, pairs, chance),
    ]
    return some(examples, len(examples), chance)


def _again(data: Path, seed: int) -> list[Example]:
    """More of what is hard to learn."""
    chance, groups = Random(seed + 1), _learnt_groups()
    short = [group for group in groups if len(group.source.text) < _SHORT]
    varied = [pair for group in short for pair in written.pairs(group, chance, varied=True)]
    peoples = list(public.peoples_rewrites(data, seed))
    return [
        # A changed fact or a slip of grammar takes longer to learn than an insult.
        *some([pair for pair in varied if pair.sta > 0.9], 4_100, chance),
        *some([pair for pair in varied if pair.sta <= 0.9], 500, chance),
        *_lone_texts(short, 700, chance),
        *some(list(public.rated_pairs(data, "clef2024")), 1_400, chance),
        *public.toxicity_texts(data, seed)[_FIRST_TOXICITY_TEXTS:][:700],
        *some(_by_rule(peoples, varied, chance), 900, chance),
        *(pair for group in short for pair in written.translations(group, chance)),
    ]


def _learnt_groups() -> list[written.Group]:
    groups = (each for folder in written.TRAINING_FOLDERS for each in written.read_groups(folder))
    return [group for group in groups if not group.is_for_tuning]


def _lone_texts(groups: Sequence[written.Group], most: int, chance: Random) -> list[Example]:
    texts = [text for group in groups for text in written.lone_texts(group, chance)]
    return some(texts, most, chance)


def _by_rule(peoples: Sequence[Example], pairs: Sequence[Example], chance: Random) -> list[Example]:
    """Faults made from people's rewrites, and from the sound ones among the model-written pairs."""
    peoples = [pair for pair in peoples if len(pair.source.text) < _SHORT]
    sound = [
        *peoples,
        *(
            pair
            for pair in pairs
            if min(pair.sta, pair.sim, pair.fl) > 0.95 and len(pair.source.text) < _SHORT
        ),
    ]
    sizes = {"other_language": 300, "repeated": 50, "broken": 200, "reversed": 150}
    by_rule = spoiled.by_stress_rules(sound, chance)
    return [
        *(each for rule in by_rule for each in some(by_rule[rule], sizes.get(rule, 100), chance)),
        *spoiled.touched(some(sound, 400, chance), chance),
        *some(list(spoiled.filtered(peoples)), 500, chance),
        *some(list(spoiled.half_done(sound, chance)), 250, chance),
    ]
