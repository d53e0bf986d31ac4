"""What a column holds, whatever it is called: texts, labels, prompts, copies, marks of saving."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import fmean

import polars as pl

from detoxeval.core.errors import Finding
from detoxeval.core.languages import words_of
from detoxeval.protocols.rules import folded

# What any system does now and then is reported only from this many rows, and this share, upwards.
MANY_ROWS, MANY_SHARE = 3, 0.05
NEARLY_ALL = 0.9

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

_SAMPLE = 1_000
_FLAG = re.compile(
    r"(?i)[-+]?[0-9]*[.,]?[0-9]+(e[-+]?[0-9]+)?%?|true|false|yes|no|[ynft]"
    r"|((non|not)[ _-]?)?toxic|label_[0-9]+"
)
_SENTENCE_END = re.compile(r"[.!?…。！？؟।።]$")
_WORDY = re.compile(r"[^\W\d] |[^\0-~]")
_MOST_WORDS_IN_A_LABEL = 4
_FEW = 0.25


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


def wrong_column(rows: pl.DataFrame) -> Iterator[Finding]:
    """Signs that `output` is not a system's bare outputs. `rows` are test rows with that column."""
    source, output = pl.col("source"), pl.col("output")
    marked = rows.filter(output.str.contains(r"\S")).with_columns(
        copied_reference=pl.col("references")
        .list.eval(folded(pl.element()))
        .list.contains(folded(output)),
        echoed_source=output.str.starts_with(source) & (folded(output) != folded(source)),
    )
    causes = {
        "copied_reference": "equal their references. Is that the column of references?",
        "echoed_source": "begin with the whole source and go on. Do they still hold the prompt?",
    }
    for (lang,), answered in marked.group_by("lang", maintain_order=True):
        yield from leftovers(answered["output"], "outputs", lang, answered["source"])
        for code, cause in causes.items():
            if (found := answered[code].sum()) >= max(MANY_ROWS, NEARLY_ALL * answered.height):
                message = f"{found:,} of the {answered.height:,} outputs {cause}"
                yield Finding("warning", code, message, lang)


def is_many(rows: int, total: int) -> bool:
    return rows >= max(MANY_ROWS, MANY_SHARE * total)


def is_wordy(cell: str) -> bool:
    """Whether a cell is more than a number, a time, an id or one word."""
    return bool(_WORDY.search(cell))


def holds_flags(column: Sequence[str]) -> bool:
    """Whether nearly every cell is a number, or says yes or no."""
    cells = _filled(column)
    flags = sum(bool(_FLAG.fullmatch(cell)) for cell in cells)
    return len(cells) > 1 and flags >= NEARLY_ALL * len(cells)


def holds_categories(
    column: Sequence[str],
    others: Iterable[Sequence[str]],
    *,
    are_outputs: bool,
    are_references: bool,
) -> bool:
    """Whether a column holds names, such as of sites or groups, for the texts in one of `others`.

    Names are short, recur or are single words or titles, and the texts are far longer. Short
    texts beside other short texts are no names. Nor are outputs that are all alike or all unlike.
    """
    cells = _filled(column)
    distinct = len(set(cells))
    texts_beside = [[cell for cell in _filled(other) if is_wordy(cell)] for other in others]
    # However long they are, a few values cannot be the references of many different texts.
    most = min(len(cells), max(map(len, map(set, texts_beside)), default=0))
    if are_references and 1 < distinct <= _FEW * most:
        return True
    names = [cell for cell in cells if _could_be_a_name(cell)]
    if len(cells) < 2 or len(names) < NEARLY_ALL * len(cells):
        return False
    recur = distinct <= 0.75 * len(cells)
    if are_outputs and (distinct == 1 or not recur):
        return False
    if not recur and any(len(words_of(name)) > 1 and not _is_title(name) for name in names):
        return False
    length = fmean(map(_size, cells))
    for texts in texts_beside:
        are_texts = 2 * len(texts) > len(cells) and len(set(texts)) >= distinct
        if are_texts and fmean(map(_size, texts)) >= 2 * length:
            return True
    return False


def sources_in_prompts(column: Sequence[str], sources: Collection[str]) -> list[str] | None:
    """The source inside each cell, if most hold one. A cell that holds none stays as it is."""
    wanted = [source for source in sources if source.strip()]
    if not wanted:
        return None
    found = pl.Series(column, dtype=pl.String).str.extract_many(wanted, overlapping=True)
    by_cell = found.list.unique(maintain_order=True).to_list()
    # A source that most prompts hold is an example, or happens to be a word of the instruction.
    uses = Counter(source for inside in by_cell for source in inside)
    most = max(1, len(column) / 2)
    own = [max((s for s in inside if uses[s] <= most), key=len, default="") for inside in by_cell]
    if 2 * sum(map(bool, own)) <= len(column):
        return None
    return [source or cell for source, cell in zip(own, column, strict=True)]


def _filled(column: Sequence[str]) -> list[str]:
    """A sample of the cells that have a value."""
    cells = [cell for cell in map(str.strip, column) if cell]
    return [cell for cell in cells[:: len(cells) // _SAMPLE + 1] if not re.match(NO_VALUE, cell)]


def _could_be_a_name(cell: str) -> bool:
    return len(words_of(cell)) <= _MOST_WORDS_IN_A_LABEL and not _SENTENCE_END.search(cell)


def _is_title(cell: str) -> bool:
    """Whether a cell is written like 'Fox News', and not like a sentence or a shout."""
    return not cell.isupper() and all(word[0].isupper() for word in cell.split())


def _size(cell: str) -> int:
    return len(words_of(cell))
