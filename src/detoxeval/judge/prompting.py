"""Put texts into a prompt so that they stay texts, and find the answer in a reply."""

import json
import re
from collections.abc import Iterable, Sequence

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


REFUSED, UNPARSABLE = "refused", "unparsable"
STATES = (REFUSED, UNPARSABLE)

_REFUSAL = re.compile(
    r"\bi(['’]m| am) (sorry|unable|not able)\b|\bi (can ?not|can['’]t|won['’]t|will not)\b"
    r"|\bas an ai\b"
)
_ECHO = re.compile(r"\W*text\d[*_]*:")
_QUOTED = re.compile(r"\"[^\"]*\"|“[^”]*”|(?<!\w)'.*'(?!\w)")
_LABEL = re.compile(r"^\W*(final )?answer\W*")


def parse_answer(reply: str, answers: Sequence[str], *, cut_off: bool) -> str:
    """Read a reply as one of `answers` or of `STATES`. One with two readings is no answer."""
    said = re.sub(r"\btext (\d)", r"text\1", reply.rpartition("</think>")[2].lower())
    named = set(answers) & set(re.findall(r"[^\W_]+", said))
    if "<think>" in said:
        return UNPARSABLE
    if cut_off:  # The last word may be the start of another, as 'no' is of 'not'.
        said = re.sub(r"\w+$", "", said)
    # 'text1:' begins a copy of the prompt, and what is quoted is the judged text's own.
    lines = [line for line in said.splitlines() if line.strip() and not _ECHO.match(line)]
    words = [re.findall(r"[^\W_]+", _LABEL.sub("", line)) for line in lines]
    alone = {line[0] for line in words if len(line) == 1 and line[0] in answers}
    if len(alone) == 1:
        return str(alone.pop())
    if _REFUSAL.search(_QUOTED.sub("", said)):
        return REFUSED
    # 'Yes, they agree' is an answer. 'text1 is less toxic' and 'No doubt they agree' are not.
    opening = (
        re.match(r"\W*(\w+)[*_\"']*\s*[,.:;!(–—-]", _LABEL.sub("", lines[0])) if lines else None
    )
    if not alone and opening and named == {opening[1]}:
        return opening[1]
    return UNPARSABLE
