"""Put participants' texts into a prompt so that they stay texts."""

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
