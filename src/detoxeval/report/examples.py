"""A LaTeX table of some sources, each with several methods' rewrites."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from detoxeval.core.languages import is_invisible
from detoxeval.report import captions, fitting, latex
from detoxeval.report.text import escaped, romanised, visible
from detoxeval.standings.standings import Origin


class Rewrite(NamedTuple):
    method: str
    output: str | None
    j: float


class Example(NamedTuple):
    row: int
    source: str
    rewrites: list[Rewrite]


_RULE = (
    "The sources are those at the quartiles of the mean J over all methods, the hardest first. "
    "A method with several runs is shown by its median run. The texts may offend."
)
_SCRIPTS = (
    r"% \detoxtext{language}{original}{transliteration} sets a text that pdfLaTeX's default fonts",
    r"% lack. With XeLaTeX or LuaLaTeX and a font that has it: \newcommand{\detoxtext}[3]{#2}",
    r"\providecommand{\detoxtext}[3]{#3}",
)
_TRANSLITERATED = "Characters that the font lacks are transliterated."
_LONGEST_TEXT = 300
# The shares of a line that the names and the texts take.
_NAMES, _TEXTS = 0.2, 0.66
_CAPTION_AND_HEADINGS = 200  # In points.


def examples_table(
    examples: Sequence[Example], lang: str, origin: Origin, venue: latex.Venue, scope: str
) -> bytes:
    """The examples of one language as a float, which continues in another if it must."""
    if not examples:
        return b"% No method has outputs in this language.\n"
    pieces = list(_pieces(examples, lang))
    caption = [latex.breakable(f"Examples in {captions.language(lang)}. {_RULE}")]
    if any(r"\detoxtext{" in line for lines in pieces for line in lines):
        caption.append(rf"\detoxtext{{{lang}}}{{}}{{{_TRANSLITERATED}}}")
    caption.append(latex.breakable(f"J is that of each rewrite under the protocol {origin.label}."))
    caption.append(latex.signed(origin.signature))
    columns = "".join(rf">{{\raggedright}}p{{{share}\linewidth}}" for share in (_NAMES, _TEXTS))
    opening = [rf"{{\footnotesize\begin{{tabular}}{{@{{}}{columns}r@{{}}}}", r"\toprule"]
    tabulars = [
        [*opening, r"Method & Text & J \\", *lines, r"\bottomrule", r"\end{tabular}}"]
        for lines in pieces
    ]
    label = f"tab:{scope.replace('/', ':')}examples_{lang}"
    floats = latex.captioned(tabulars, " ".join(caption), label, venue, "table*")
    return "\n".join([latex.NEEDS, *_SCRIPTS, *floats, ""]).encode()


def _pieces(examples: Sequence[Example], lang: str) -> Iterator[list[str]]:
    """The lines of each float. An example that continues in another repeats its source there."""
    lines: list[str] = []
    room = page = fitting.PAGE_HEIGHT - _CAPTION_AND_HEADINGS
    for row, source, rewrites in examples:
        heading = [
            rf"\midrule % Test row {row}",
            rf"\textit{{Source}} & {_text(source, lang)} & \\",
        ]
        heights = [_height(method, output) for method, output, _ in rewrites]
        above = _height("", source) + _height("", "")
        for at, (method, output, j) in enumerate(rewrites):
            needed = heights[at] if at else above + sum(heights)
            if lines and needed > room:
                yield lines
                lines, room = [], page
            if at == 0 or not lines:
                lines, room = [*lines, *heading], room - above
            score = f"{j:.3f}".replace("-", "$-$")
            lines.append(rf"{{{latex.breakable(method, 8)}}} & {_text(output, lang)} & {score} \\")
            room -= heights[at]
    yield lines


def _height(method: str, text: str | None) -> int:
    """An upper estimate of a line's height, in points."""
    page = fitting.PAGE_WIDTH / fitting.CLOSE.em
    lines = max(fitting.width(method) / _NAMES, fitting.width(_cut(text or "")) / _TEXTS) / page
    return math.ceil(max(1, math.ceil(lines)) * fitting.CLOSE.line)


def _text(text: str | None, lang: str) -> str:
    if text is None or is_invisible(text):
        return r"\textit{(no output)}"
    text = _cut(text)
    if romanised(text) == visible(text):
        return latex.breakable(text)
    original = escaped(visible(text)).replace("\ufffd", "?")  # LuaLaTeX stops at that character.
    return rf"\detoxtext{{{lang}}}{{{original}}}{{{latex.breakable(text)}}}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]} [...]"
