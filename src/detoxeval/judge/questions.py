"""What a judge is asked: the questions, and prompts in which a text stays a text."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from detoxeval.core.errors import ConfigError
from detoxeval.core.files import read_template

VERSION = "1"
TRAINING_RECORD = "training.json"
TRAINED_TEMPLATE = "template.txt"
"""In an adapter's folder, the prompt that it was trained with."""

REFUSED, UNPARSABLE = "refused", "unparsable"
STATES = (REFUSED, UNPARSABLE)
"""Why a judge gave none of a question's answers."""


@dataclass(frozen=True)
class Question:
    """What a judge is asked about one or two texts, and what each answer is worth."""

    name: str
    scores: Mapping[str, float]
    """Each answer's score. Those for toxicity take the source as the first text."""
    texts: int
    """How many texts the prompt shows."""

    def template(self, path: Path | None = None) -> str:
        """The prompt in `path`, or else ours, checked to have a mark for each text and no more."""
        path = path or Path(__file__).with_name("prompts") / f"{self.name}.txt"
        template = read_template(path)
        marks = ["{text1}", "{text2}"]
        if [mark for mark in marks if mark in template] != marks[: self.texts]:
            wanted = " and ".join(marks[: self.texts])
            raise ConfigError(f"A template for {self.name} holds just {wanted}. {path} does not.")
        return template

    def nearest(self, label: float) -> int:
        """The position of the answer nearest to a mean of votes. A tie goes to the middle one."""
        distances = [(abs(score - label), abs(score - 0.5)) for score in self.scores.values()]
        return distances.index(min(distances))


QUESTIONS = {
    "content": Question("content", {"yes": 1.0, "no": 0.0}, texts=2),
    "toxicity": Question("toxicity", {"text1": 1.0, "none": 0.5, "text2": 0.0}, texts=2),
    "fluency": Question("fluency", {"yes": 1.0, "partially": 0.5, "no": 0.0}, texts=1),
}

_RATINGS = {str(rating): float(rating) for rating in range(5)}
CORPUS_QUESTIONS = {
    "detoxifiable": Question("detoxifiable", {"yes": 1.0, "no": 0.0}, texts=1),
    "toxicity_rating": Question("toxicity_rating", _RATINGS, texts=1),
    "content_rating": Question("content_rating", _RATINGS, texts=2),
}
"""The questions for building a corpus and auditing its references. A rating of 0 is the best."""


_MARK = re.compile(r"\{text([12])\}")
# Line breaks that JSON leaves, and the start of what a server may take for a special token.
_ACTIVE = r"[\x85\u2028\u2029]|<(?=[|｜/\w][^<>\s]*>)|\[(?=/?[A-Z_]{3,}\])"


class Prompter:
    """Fills a template's `{text1}` and `{text2}`.

    A text is written as the inside of a JSON string, so it cannot end a quotation or a line.
    """

    def __init__(self, template: str, special_tokens: Iterable[str] = ()) -> None:
        self._template = template
        starts = (f"(?={re.escape(token)})." for token in special_tokens if token.strip())
        self._active = re.compile("|".join([_ACTIVE, *starts]))

    def __call__(self, texts: Sequence[str | None]) -> str:
        return _MARK.sub(lambda mark: self._inert(texts[int(mark[1]) - 1]), self._template)

    def _inert(self, text: str | None) -> str:
        quoted = json.dumps(text, ensure_ascii=False)[1:-1]
        return self._active.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)
