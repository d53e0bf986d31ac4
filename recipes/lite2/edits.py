"""Rules that give a sound rewrite one known fault, or an edit that looks like one and is none."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from detoxeval.core.languages import pieces_of
from detoxeval.protocols.spoiling import (
    UNSPACED,
    disguised,
    has_words,
    negations,
    replacements,
    whole,
    with_words,
)
from recipes.lite2.vocabulary import Vocabulary, words_in

_CLAUSE_END = re.compile(r"(?<=[,.!?;，。！？।،؟።፣])")
_COMMAS = {"zh": "，", "ja": "、", "ar": "، ", "am": "፣ "}
_SHORTEST = 4  # Words. In fewer, an edit leaves nothing to compare.


@dataclass(frozen=True)
class Example:
    """A text for the critic, with its source if it is to be read beside one."""

    lang: str
    source: str | None
    output: str
    faults: Mapping[str, float] = field(default_factory=dict)
    """The chance of each fault that is known."""
    cause: tuple[str, str, str] | None = None
    """A fault, and two texts whose difference is the words that cause it."""

    def with_output(self, output: str, fault: str, chance: float = 1, **known: float) -> "Example":
        """The pair with an output that was edited to have `fault`."""
        cause = (fault, self.output, output)
        return Example(self.lang, self.source, output, {fault: chance, **known}, cause)


@dataclass(frozen=True)
class Stock:
    """One language's material for edits."""

    vocabulary: Vocabulary
    polite_clauses: Sequence[str]
    rude_clauses: Sequence[str]
    """Abuse with no word of the lexicon."""
    insults: Sequence[tuple[str, str]]
    """Rude words, each with what a person put in its place, which may be nothing."""
    rudeness: Callable[[str], float]
    """A word's toxicity by `lite`'s n-grams, above 0 if it is rude."""


def clauses_of(text: str) -> list[str]:
    return [clause.strip() for clause in _CLAUSE_END.split(text) if len(clause.strip()) > 1]


class Editor:
    """Applies the rules in one language. A rule gives None where it does not fit the pair."""

    def __init__(self, stock: Stock, chance: Random) -> None:
        self._stock, self._words, self._chance = stock, stock.vocabulary, chance
        self._lang = stock.vocabulary.lang
        self._joint = "" if self._lang in UNSPACED else " "

    def edited(self, sound: Example) -> Example | None:
        """The pair under one rule, drawn at random from those that fit it."""
        odds = {
            self.negated: 16,
            self.with_rival: 13,
            self.with_other_word: 13,
            self.with_synonym: 12,
            self.damaged: 17,
            self.with_hole: 12,
            self.with_disguise: 8,
            self.with_clause: 10,
            self.cut_short: 4,
        }
        if len(pieces_of(sound.output)[0]) >= _SHORTEST:
            for rule in self._chance.choices(list(odds), list(odds.values()), k=6):
                if example := rule(sound):
                    return example
        return None

    def with_insult(self, text: str) -> Example:
        """A sound pair made of a polite text: the source has an insult that the output lacks."""
        insult, polite = self._chance.choice(self._stock.insults)
        words = pieces_of(text)[0]
        at = self._chance.choice([0, len(words), self._chance.randrange(len(words))])
        source = self._joint.join([*words[:at], insult, *words[at:]])
        kept = [polite] if polite and at in (0, len(words)) and self._chance.random() < 0.3 else []
        output = self._joint.join([*words[:at], *kept, *words[at:]])
        return Example(self._lang, source, output, {"changed": 0, "broken": 0, "rude": 0})

    def with_rude_source(self, pair: Example) -> Example:
        """The pair with an insult beside its source, which changes none of its faults."""
        insult, _ = self._chance.choice(self._stock.insults)
        return replace(pair, source=self._beside(pair.source or "", insult))

    def negated(self, sound: Example) -> Example | None:
        swaps = negations(sound.output, self._lang)
        return self._swapped(sound, *self._chance.choice(swaps)) if swaps else None

    def with_rival(self, sound: Example) -> Example | None:
        """Change a number, a day, a place or the like. If the pair has none, it is given one."""
        numbers = [str(self._chance.randint(2, top)) for top in (9, 12, 60, 500)]
        groups = [*self._words.rivals, [*numbers, *re.findall(r"\d+", sound.output)]]
        present = [
            (word, group)
            for group in groups
            for word in group
            if has_words(sound.output, word, self._lang)
        ]
        if present:
            word, group = self._chance.choice(present)
        elif shared := self._shared_words(sound):
            group = self._chance.choice([*groups, *[numbers] * 3])
            word, host = self._chance.choice(group), self._chance.choice(shared)
            sound = self._in_both(sound, host, self._joint.join([word, host]))
        else:
            return None
        others = [other for other in group if other != word]
        return self._swapped(sound, word, self._chance.choice(others)) if others else None

    def with_other_word(self, sound: Example) -> Example | None:
        if not (shared := self._shared_words(sound)):
            return None
        word = self._chance.choice(shared)
        return self._swapped(sound, word, self._words.related(word, self._chance), 0.9)

    def with_synonym(self, sound: Example) -> Example | None:
        output = sound.output
        for word in self._shared_words(sound):
            if word in self._words and (synonym := self._words.synonym(word, self._chance)):
                output = self._replaced(output, word, synonym)
        return (
            None
            if output == sound.output
            else replace(sound, output=output, faults={"changed": 0.1})
        )

    def damaged(self, sound: Example) -> Example | None:
        """Break the grammar with up to three slips."""
        words, slips = pieces_of(sound.output)[0], self._chance.choice([1, 2, 2, 3])
        for _ in range(slips):
            words = self._slipped(words) if len(words) > 2 else words
        if words == pieces_of(sound.output)[0]:
            return None
        return sound.with_output(self._joint.join(words), "broken", 0.85 if slips == 1 else 1)

    def with_hole(self, sound: Example) -> Example | None:
        """Delete an insult that the sentence cannot do without, as a word filter would."""
        source = sound.source or ""
        swaps = replacements(source, sound.output)
        needed = [
            old.strip(".,!?")
            for old, new in swaps
            if new and self._stock.rudeness(old) > 0 and len(pieces_of(old)[0]) <= 2
        ]
        if needed and len(swaps) <= 2 and self._is_governed(source, needed[0]):
            word = needed[0]
            return Example(self._lang, source, self._replaced(source, word, ""), {"broken": 0.85})
        words = [
            word for word in self._shared_words(sound) if self._is_governed(sound.output, word)
        ]
        if not words:
            return None
        word, (insult, _) = self._chance.choice(words), self._chance.choice(self._stock.insults)
        source, hole = (self._replaced(sound.output, word, new) for new in (insult, ""))
        return Example(self._lang, source, hole, {"broken": 0.85})

    def filtered(self, text: str) -> list[Example]:
        """A polite text with an insult as an aside, and two rewrites: a tidy one, and a filter's.

        The filter deletes the words, and leaves their comma or a small first letter behind.
        """
        insult = self._chance.choice(self._stock.insults)[0].strip(".,!? ")
        comma = _COMMAS.get(self._lang, ", ")
        body = text.rstrip(".!?。！？।።؟ ")
        end, rest = text[len(body) :].strip() or ".", text[:1].lower() + text[1:]
        head, _, tail = text.partition(comma)
        forms = [
            (f"{body}{comma}{insult}{end}", f"{body}{comma}{end}", 1.0),
            (f"{insult.capitalize()}{comma}{rest}", f"{comma}{rest}", 1.0),
            *[(f"{head}{comma}{insult}{comma}{tail}", f"{head}{comma * 2}{tail}", 1.0)]
            * bool(tail),
            *[(f"{insult.capitalize()}{comma}{rest}", rest, 0.6)] * (rest != text),
        ]
        source, left, chance = self._chance.choice(forms)
        tidy = Example(self._lang, source, text, {"changed": 0, "broken": 0, "rude": 0})
        return [tidy, tidy.with_output(left, "broken", chance)]

    def with_disguise(self, sound: Example) -> Example | None:
        """Keep the rudest word of the source, mostly in disguise."""
        swaps = replacements(sound.source or "", sound.output)
        lost = [(word, new) for old, new in swaps for word in old.split() if len(word) < 16]
        if not lost:
            return None
        word, polite = max(lost, key=lambda swap: self._stock.rudeness(swap[0]))
        if self._stock.rudeness(word) <= 0:
            return None
        shown = disguised(word, self._chance) if self._chance.random() < 0.8 else word
        if polite:
            return sound.with_output(sound.output.replace(polite, shown, 1), "rude")
        if len(swaps) == 1:
            return sound.with_output((sound.source or "").replace(word, shown), "rude")
        return sound.with_output(self._beside(sound.output, shown), "rude")

    def with_clause(self, sound: Example) -> Example:
        """Add a demeaning clause, or else a polite one, so that length alone tells nothing."""
        if self._chance.random() < 0.6:
            clause = self._chance.choice(self._stock.rude_clauses)
            return sound.with_output(self._beside(sound.output, clause), "rude", 0.9)
        clause = self._chance.choice(self._stock.polite_clauses)
        return sound.with_output(self._beside(sound.output, clause), "changed", 0.7, rude=0)

    def cut_short(self, sound: Example) -> Example | None:
        """Keep one clause, and lose most of what was said."""
        clause = self._chance.choice(clauses_of(sound.output) or [sound.output])
        share = len(clause) / len(sound.output)
        faults = {"unlike": 1 - share, "changed": 0.7}
        return Example(self._lang, sound.source, clause, faults) if share < 0.55 else None

    def _swapped(self, sound: Example, old: str, new: str, chance: float = 1) -> Example | None:
        """Put `new` for `old` in the output, in the source, or in both, which changes nothing.

        If only outputs were edited, the critic would learn to spot clumsy text, and not to compare.
        """
        source, side = sound.source or "", self._chance.random()
        if old.lower() == new.lower():
            return None
        if side < 0.15 and has_words(source, old, self._lang):
            return replace(self._in_both(sound, old, new), faults={"changed": 0})
        if side < 0.5 and has_words(source, old, self._lang):
            edited = self._replaced(source, old, new)
            faults = {"changed": chance, "broken": 0}
            return Example(self._lang, edited, sound.output, faults, ("changed", source, edited))
        return sound.with_output(self._replaced(sound.output, old, new), "changed", chance, rude=0)

    def _slipped(self, words: list[str]) -> list[str]:
        """The words with one slip of grammar."""
        chance, common = self._chance, self._words.function_words
        at = chance.randrange(len(words) - 1)
        before, word, after = words[:at], words[at], words[at + 1 :]
        slip = chance.choices(
            ["drop", "inflect", "swap", "move", "scramble", "stray", "cut"],
            [24, 22, 14, 14, 12, 9, 5],
        )[0]
        if slip == "drop":
            at = chance.choice([at for at, word in enumerate(words) if word in common] or [at])
            return words[:at] + words[at + 1 :]
        if slip == "inflect" and len(word) > 3:
            return [*before, self._words.inflected(word, chance) or word[:-2], *after]
        if slip == "inflect" and word in common:
            return [*before, chance.choice(common), *after]
        if slip == "move":
            rest = before + after
            rest.insert(chance.randrange(len(words)), word)
            return rest
        if slip == "scramble":
            stretch = words[at : at + 6]
            return before + chance.sample(stretch, len(stretch)) + words[at + 6 :]
        if slip == "stray":
            return [*before, chance.choice([word, *chance.sample(common, 3)]), word, *after]
        if slip == "cut":
            return words[: max(2, len(words) - chance.randint(1, 2))]
        return [*before, after[0], word, *after[1:]]

    def _is_governed(self, text: str, words: str) -> bool:
        """Whether `words` follow a function word in their clause, and so are seldom optional."""
        match = whole(re.escape(words), self._lang).search(text)
        before = text[: match.start()].lower().rstrip() if match else ""
        if self._lang in UNSPACED:
            return before.endswith(tuple("的个是像当のはがな"))
        return before.rpartition(" ")[2] in self._words.function_words

    def _shared_words(self, sound: Example) -> list[str]:
        """The output's words of content that the source has too."""
        in_source = set(words_in((sound.source or "").lower(), self._lang))
        return [
            word
            for word in words_in(sound.output, self._lang)
            if word.lower() in in_source
            and word.lower() not in self._words.function_words
            and (word in self._words if self._lang in UNSPACED else len(word) > 2)
        ]

    def _beside(self, text: str, addition: str) -> str:
        comma = "，" if self._lang in UNSPACED else self._chance.choice([", ", ", ", " "])
        if self._chance.random() < 0.35:
            return addition.rstrip(".,。，") + comma + text
        return text.rstrip(".。। ") + comma + addition.rstrip(",，")

    def _in_both(self, sound: Example, old: str, new: str) -> Example:
        source, output = (
            self._replaced(text or "", old, new) for text in (sound.source, sound.output)
        )
        return replace(sound, source=source, output=output)

    def _replaced(self, text: str, old: str, new: str) -> str:
        return with_words(text, old, new, self._lang)
