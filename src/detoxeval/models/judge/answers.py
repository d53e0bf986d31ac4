"""Find the answer in what a chat model wrote."""

import re
from collections.abc import Sequence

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
