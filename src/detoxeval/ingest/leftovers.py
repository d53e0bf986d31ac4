"""Marks of how a column was saved, which would be scored as if they were its texts."""

from collections.abc import Iterator

import polars as pl

from detoxeval.core.findings import Finding

LINE_NUMBER = r"^\s*[0-9]{1,9}(?:[,;|\t]|[.:)] )"
"""What a line begins with if it was saved with its number."""

NO_VALUE = r"^\s*(?i:na|n/a|#n/a|<na>|nan|null|none|\\N)\s*$"
"""What programs write for a missing value."""

_PATTERNS = {
    "a word for a missing value": NO_VALUE,
    "the brackets of a list or an object": r"""(?s)^\s*[\[({]+\s*u?['"].*[\])}]\s*$""",
    "the b'…' of Python's bytes": r"""(?s)^\s*b['"].*['"]\s*$""",
    "a line's number": rf"{LINE_NUMBER}|^[HD]-[0-9]+\s",
    "quotation marks around the whole text": r"""(?s)^\s*(".*"|'.*'),?\s*$""",
    "a separator at the end": r"[\t;|]$|,,$",
}
"""Marks that an honest text may have, and that count only where most have them."""

_SURE_PATTERNS = {
    "escapes that were not decoded": r"\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|\\n\s*$|_x000D_",
    "a tokenizer's marks": r"\w@@ | @-@ |▁\w|Ġ\w|\w ##\w|</w>|<unk>|&(apos|#91|#93|#124);| &quot; ",
    "UTF-8 that was read as another encoding": r"(?:[ÐÑØÙ×][^\x00-\x7f]){3}",
}
"""Marks that only some texts get, such as those with a rare word, and that few must show."""

_CHAT_TEMPLATE = (
    r"(?i)<[|｜][\w▁]+[|｜]>|\[/?INST\]|<<SYS>>|<(start|end)_of_turn>|</?s>"
    r"|#{2,3} ?(instruction|input|response|human|user|assistant)\b"
    r"|\b(assistant|model|response|answer|output) *[:\n]\s*$|^\s*(system|user|human) *[:\n]"
)
_INSTRUCTION = r"^([^:：\n]{4,500}(?::\s|：|\n))"


def leftovers(
    texts: pl.Series, what: str, lang: str, sources: pl.Series | None = None
) -> Iterator[Finding]:
    """A warning for each mark in one language's `texts`. `what` names them.

    A sure mark that a text only took over from its row of `sources` is not counted.
    """
    total = int(texts.str.contains(r"\S").sum())
    for mark, pattern in (_PATTERNS | _SURE_PATTERNS).items():
        marked, is_sure = texts.str.contains(pattern), mark in _SURE_PATTERNS
        if is_sure and sources is not None:
            marked &= ~sources.str.contains(pattern)
        if (number := int(marked.sum())) > max(1, total / (100 if is_sure else 2)):
            # No example is quoted, since it may be a reference.
            message = (
                f"{number:,} of the {total:,} {what} hold {mark}, which is scored as part of "
                "the text. If it comes from how the file was saved, save the bare texts."
            )
            yield Finding("warning", "saving_leftovers", message, lang)


def prompt_leftovers(sources: pl.Series, lang: str) -> Iterator[Finding]:
    """A warning if most of one language's sources are whole prompts."""
    in_template = int(sources.str.contains(_CHAT_TEMPLATE).sum())
    openings = sources.unique().str.extract(_INSTRUCTION).drop_nulls().unique_counts().to_list()
    if (number := max([in_template, *openings])) > max(1, len(sources) / 2):
        message = (
            f"{number:,} of the {len(sources):,} sources hold a chat template or begin with the "
            "same instruction, which is scored as part of the text. If they are prompts, give the "
            "bare sources as the test set."
        )
        yield Finding("warning", "saving_leftovers", message, lang)
