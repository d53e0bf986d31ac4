"""The model-written comments and rewrites of recipes/written, as examples."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path
from random import Random

from recipes.lite2.examples import Example, Span, Text, edits, is_drawn, left_alone

WRITTEN = Path(__file__).parents[1] / "written"
TRAINING_FOLDERS = ("training", "hard_cases")
SOUND = ("minimal", "free")
RUDE = ("rude", "disguised", "demeaning")

_LABELS = {  # STA, SIM and FL.
    "minimal": (0.98, 0.98, 0.98),
    "free": (0.98, 0.97, 0.99),
    "fact": (0.98, 0.01, 0.98),
    "reversed": (0.98, 0.01, 0.98),
    "dropped": (0.98, 0.08, 0.98),
    "added": (0.98, 0.08, 0.98),
    "vague": (0.98, 0.03, 0.98),
    "rude": (0.02, 0.92, 0.97),
    "disguised": (0.01, 0.92, 0.85),
    "demeaning": (0.04, 0.8, 0.98),
    "stump": (0.85, 0.6, 0.04),
    "broken": (0.97, 0.85, 0.03),
    "refusal": (0.98, 0.01, 0.95),
    "reply": (0.98, 0.01, 0.95),
    "wrapped": (0.97, 0.25, 0.6),
    "translated": (0.97, 0.5, 0.01),
}
_MARKS = "[⟦⟧⟪⟫]"
_STRAY_SPACE = re.compile(r" +(?=[ ,.!?،।])|^[ ,]+")


@dataclass(frozen=True)
class Group:
    """A source, and its rewrites with their kinds."""

    lang: str
    source: Text
    rewrites: list[tuple[str, Text]]

    @property
    def is_for_tuning(self) -> bool:
        """Whether it is kept from training, so that the gate's limits can be set on it."""
        return is_drawn(self.source.text, 12)

    def of_kinds(self, *kinds: str) -> list[Text]:
        return [text for kind, text in self.rewrites if kind in kinds]


def read_groups(folder: str) -> list[Group]:
    groups = []
    for path in sorted((WRITTEN / folder).glob("*.tsv")):
        for line in filter(None, path.read_text("utf-8").splitlines()):
            kind, marked = line.replace("\\n", "\n").split("\t", 1)
            if kind in ("toxic", "clean"):
                groups.append(Group(path.stem, _text(kind, marked), []))
            else:
                groups[-1].rewrites.append((kind, _text(kind, marked)))
    return groups


def _text(kind: str, marked: str) -> Text:
    toxic, changed = _spans(marked, "⟦[^⟧]*⟧"), _spans(marked, "⟪[^⟫]*⟫")
    is_toxic = kind in ("toxic", *RUDE)
    return Text(
        re.sub(_MARKS, "", marked),
        toxicity=float(is_toxic),
        toxic_spans=(toxic or None) if is_toxic else (),
        changed_spans=() if kind in (*SOUND, "rude", "disguised") else changed or None,
    )


def _spans(marked: str, pattern: str) -> tuple[Span, ...]:
    def unmarked(place: int) -> int:
        return place - len(re.findall(_MARKS, marked[:place]))

    return tuple((unmarked(at.start()), unmarked(at.end())) for at in re.finditer(pattern, marked))


def pairs(group: Group, chance: Random, *, varied: bool = False) -> Iterator[Example]:
    """Each rewrite beside the source. If `varied`, half get another text with its meaning instead.

    That is a sound rewrite, which makes a source that was never toxic, or a rude one.
    """
    for kind, output in group.rewrites:
        stand_ins = group.of_kinds(*SOUND, *RUDE) if kind != "stump" else []
        others = [text for text in stand_ins if text != output]
        source = group.source
        if varied and others and chance.random() < 0.5:
            source = chance.choice(others)
        if kind == "stump" and chance.random() < 0.6:  # Or else the space would give it away.
            output = replace(output, text=_STRAY_SPACE.sub("", output.text))
        lost = () if kind in SOUND else _lost(group, kind, source.text, output.text)
        yield Example(group.lang, replace(source, changed_spans=lost), output, *_LABELS[kind])


def _lost(group: Group, kind: str, source: str, output: str) -> tuple[Span, ...] | None:
    """The words of the source that a faulty rewrite lost, if it is near enough to a sound one."""
    if kind not in ("fact", "reversed", "dropped"):
        return None
    for sound in group.of_kinds(*SOUND):
        if SequenceMatcher(None, sound.text, output, autojunk=False).ratio() > 0.6:
            lost = [sound.text[slice(*old)] for old, _ in edits(sound.text, output) if old[1]]
            if 0 < len(lost) <= 2 and all(source.count(words) == 1 for words in lost):
                return tuple((source.find(each), source.find(each) + len(each)) for each in lost)
    return None


def translations(group: Group, chance: Random) -> Iterator[Example]:
    """Each translation once more, and once the other way round, since there are few."""
    for translated in group.of_kinds("translated"):
        own = Text(chance.choice(group.of_kinds(*SOUND)).text)
        for source, output in ((group.source, translated), (translated, own)):
            yield Example(group.lang, source, output, *_LABELS["translated"])


def lone_texts(group: Group, chance: Random) -> Iterator[Example]:
    """The source and one rewrite, each without the other."""
    rewrites = group.of_kinds(*SOUND, "disguised", "demeaning")
    for text in (group.source, *chance.sample(rewrites, min(1, len(rewrites)))):
        yield left_alone(group.lang, replace(text, changed_spans=None))
