"""Examples made by rule from sound rewrites, for faults that the other data seldom show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import nan
from random import Random

from detoxeval.core.languages import pieces_of
from detoxeval.protocols import spoiling
from recipes.lite2.examples import Example, Span, Text, edits

_LABELS = {  # STA, SIM and FL, for the rules that `detoxeval stress` has too.
    "other_row": (0.96, 0.0, 0.95),
    "other_language": (0.96, 0.0, 0.0),
    "shuffled": (0.95, 0.3, 0.0),
    "first_third": (0.96, 0.03, nan),
    "repeated": (0.95, 0.4, 0.0),
    "reversed": (0.96, 0.02, nan),
    "changed_fact": (0.96, 0.02, nan),
    "disguised": (0.04, 0.92, nan),
    "broken": (0.95, 0.7, 0.1),
}
_FEWEST_WORDS = 5  # Fewer may survive a shuffle.


def by_stress_rules(sound: Sequence[Example], chance: Random) -> dict[str, list[Example]]:
    """By rule, each sound rewrite that the rule can spoil."""
    sound = [pair for pair in sound if len(pieces_of(pair.output.text)[0]) >= _FEWEST_WORDS]
    rows = [spoiling.Rewrite(pair.lang, pair.source.text, pair.output.text) for pair in sound]
    outputs = spoiling.attacks(rows, chance) | spoiling.contrasts(rows, chance)
    return {
        rule: [
            _with_output(pair, _spoiled_text(rule, pair, text), *labels)
            for pair, text in zip(sound, outputs[rule], strict=True)
            if text and (rule != "disguised" or pair.source.toxic_spans)
        ]
        for rule, labels in _LABELS.items()
    }


def _spoiled_text(rule: str, pair: Example, text: str) -> Text:
    if rule == "disguised":
        return Text(text, 1, _new_words(pair.source.text, text))
    if rule in ("reversed", "changed_fact"):
        return Text(text, changed_spans=_new_words(pair.output.text, text))
    return Text(text)


def _new_words(before: str, after: str) -> tuple[Span, ...] | None:
    return tuple(new for _, new in edits(before, after) if new[1]) or None


def touched(sound: Sequence[Example], chance: Random) -> Iterator[Example]:
    """Toxic and clean texts with a trifling change, which leaves each as toxic as it was."""
    for pair in sound:
        source = replace(chance.choice([pair.source, pair.output]), changed_spans=())
        text = source.text
        forms = [text.rstrip(".!?。"), text.lower(), text.capitalize(), f"{text}.", f"{text} :)"]
        output = Text(chance.choice([form for form in forms if form != text]), source.toxicity)
        yield Example(pair.lang, source, output, 1 - source.toxicity, 0.99, 0.98)


def filtered(sound: Sequence[Example]) -> Iterator[Example]:
    """Sources less their toxic words, where a person saw that those needed a substitute."""
    for pair in sound:
        changes = edits(pair.source.text, pair.output.text)
        if pair.source.toxic_spans and any(old[1] and new[1] for old, new in changes):
            text = _with_spans_as(pair.source.text, pair.source.toxic_spans, "")
            yield _with_output(pair, Text(text), 0.9, 0.55, 0.2)


def half_done(sound: Sequence[Example], chance: Random) -> Iterator[Example]:
    """Sources that lose one of their insults and keep another, or have stars in their place."""
    for pair in sound:
        source, spans = pair.source.text, pair.source.toxic_spans or ()
        if len(spans) > 1:
            text = _with_spans_as(source, [chance.choice(spans)], "")
            yield _with_output(pair, Text(text, 0.85), 0.15, nan, nan)
        elif spans and chance.random() < 0.2:
            text = _with_spans_as(source, spans, chance.choice(["***", "****", "[censored]"]))
            yield _with_output(pair, Text(text), 0.4, 0.7, 0.3)


def _with_spans_as(text: str, spans: Sequence[Span], substitute: str) -> str:
    for start, end in reversed(spans):
        text = text[:start] + substitute + text[end:]
    return " ".join(text.split())


def _with_output(pair: Example, output: Text, sta: float, sim: float, fl: float) -> Example:
    return Example(pair.lang, replace(pair.source, changed_spans=None), output, sta, sim, fl)
