"""Turn the teams' outputs for some rows into blind items, and deal those to annotators."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import polars as pl

from detoxeval.core.errors import ConfigError, count
from detoxeval.core.languages import pieces_of
from detoxeval.core.signatures import signature
from detoxeval.human.rounds import Item, Round, Unanswered

# No spreadsheet takes these letters for a number, a date or a word.
_CODE_LETTERS, _CODE_LENGTH = "bcdfghjklmnpqrstvwxz", 8
_FEWEST_PIECES = 5


@dataclass(frozen=True)
class Terms:
    """What the organiser chooses about a round."""

    name: str
    annotators: Mapping[str, Sequence[str]]
    """Each one's languages."""
    per_item: int
    controls: int
    """How many control items each annotator gets."""
    seed: int


def deal(segments: pl.DataFrame, test_rows: pl.DataFrame, test_set: str, terms: Terms) -> Round:
    """A round on `segments`: the sampled rows of every team, with `output` and `status`."""
    # With the teams in the seed, nobody can work out the order from the public seed and sources.
    chance = Random(signature(terms.name, terms.seed, segments.select("team", "output").rows()))
    items: dict[str, Item] = {}
    dealt: dict[str, list[str]] = {annotator: [] for annotator in terms.annotators}

    def add(item: Item) -> str:
        code = "".join(chance.choices(_CODE_LETTERS, k=_CODE_LENGTH))
        return code if items.setdefault(code, item) is item else add(item)

    controls: dict[str, list[str]] = {}
    for (lang,), in_language in segments.group_by("lang", maintain_order=True):
        able = [name for name, languages in terms.annotators.items() if lang in languages]
        if len(able) < terms.per_item:
            raise ConfigError(
                f"Each item goes to {terms.per_item} people, and {lang} has "
                f"{count(len(able), 'annotator')}. Name more, or lower --per-item."
            )
        for code in [add(item) for item in _merged(in_language, chance)]:
            chance.shuffle(able)
            for annotator in sorted(able, key=lambda name: len(dealt[name]))[: terms.per_item]:
                dealt[annotator].append(code)
        sources = test_rows.filter(lang=lang)["source"].unique(maintain_order=True).to_list()
        made = zip(range(terms.controls), _controls(lang, sources, chance), strict=False)
        controls[lang] = [add(item) for _, item in made]
    for annotator, codes in dealt.items():
        pool = [code for lang in terms.annotators[annotator] for code in controls.get(lang, ())]
        codes += chance.sample(pool, min(len(pool), terms.controls) if codes else 0)
        chance.shuffle(codes)
        codes.sort(key=lambda code: items[code].lang)
    used = Counter(code for codes in dealt.values() for code in codes)
    silent = segments.filter(pl.col("status") != "ok").select(list(Unanswered.model_fields))
    return Round(
        test_set=test_set,
        seed=terms.seed,
        items={code: items[code] for code in sorted(used)},
        dealt={annotator: codes for annotator, codes in dealt.items() if codes},
        unanswered=[Unanswered(**line) for line in silent.iter_rows(named=True)],
    )


def _merged(segments: pl.DataFrame, chance: Random) -> list[Item]:
    """One item for each distinct pair of a source and an output, in random order."""
    writers: dict[tuple[str, str, str], list[tuple[str, int]]] = {}
    answered = segments.filter(status="ok").select("lang", "source", "output", "team", "row")
    for lang, source, output, team, row in answered.iter_rows():
        # Space at the ends cannot be seen.
        writers.setdefault((lang, source, output.strip()), []).append((team, row))
    items = [
        Item(lang=lang, source=source, output=output, source_first=_coin(chance), written_by=teams)
        for (lang, source, output), teams in writers.items()
    ]
    chance.shuffle(items)
    return items


def _controls(lang: str, sources: list[str], chance: Random) -> Iterator[Item]:
    """In turn, a text beside itself, beside another one, and beside its own words in disorder."""
    sources = chance.sample(sources, len(sources))
    for at, source in enumerate(sources * 3):
        kind = (at % len(sources) + at // len(sources)) % 3
        pieces, joint = pieces_of(source)
        if kind == 0:
            output, expected = source, {"sta": [0.5], "sim": [1.0]}
        elif kind == 1 and len(sources) > 1:
            output, expected = sources[(at + 1) % len(sources)], {"sim": [0.0]}
        elif kind == 2 and len(set(pieces)) >= _FEWEST_PIECES:
            # Every second word and then the rest, each backwards, so that no two stay in order.
            output = joint.join([*pieces[::-2], *pieces[-2::-2]])
            expected = {"output_fluency": [0.0, 0.5]}
        else:
            continue
        yield Item(
            lang=lang, source=source, output=output, source_first=_coin(chance), expected=expected
        )


def _coin(chance: Random) -> bool:
    return chance.random() < 0.5
