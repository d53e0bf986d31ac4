"""Tables as LaTeX: bare tabulars, floats in the manner of a venue, and a PDF of those."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from detoxeval.core.errors import DetoxevalError
from detoxeval.report import fitting
from detoxeval.report.tables import Cell, Column, Line, Table
from detoxeval.report.text import latex, romanised, visible


@dataclass(frozen=True)
class Venue:
    """How one venue's papers set their tables."""

    folder: str
    """The venue's folder under tables/."""
    caption_above: bool
    two_columns: bool
    preamble: str
    """A page of the venue's size, for the `pdf` target. TeX Live has neither venue's own class."""


VENUES = {
    "ceur": Venue(
        "",
        caption_above=True,
        two_columns=False,
        preamble=r"\documentclass[11pt]{article}\usepackage[a4paper,total={147mm,208mm}]{geometry}"
        r"\setlength{\belowcaptionskip}{6pt}\setlength{\abovecaptionskip}{0pt}",
    ),
    "acl": Venue(
        "acl/",
        caption_above=False,
        two_columns=True,
        preamble=r"\documentclass[11pt,twocolumn]{article}"
        r"\usepackage[a4paper,margin=25mm,columnsep=6mm]{geometry}",
    ),
}
PACKAGES = r"\usepackage{booktabs,xcolor,colortbl}"

NEEDS = f"% Made by detoxeval. Needs {PACKAGES}."
_SHADES = {"baseline": r"\rowcolor{gray!15}", "reference": r"\rowcolor{green!15}"}
_UNRANKED = {"late": r"$^\dagger$", "disqualified": r"$^\ddagger$"}
_REFERENCE = r"$^\ast$"
_BREAK = r"\hfil\allowbreak\hfilneg{}"  # A line may end here, however short it then is.
_CONTINUED = r"\addtocounter{table}{-1}\caption{Continued.}"
_FLOATS_IN_WAITING = 16  # An old LaTeX holds 18.


def bare(table: Table) -> bytes:
    """A table as a tabular alone, with its caption and signature in comments."""
    about = [f"% {visible(table.caption)}", f"% Signature: {table.signature}"]
    tabular = _tabular(table, fitting.cluster_starts(table.lines), wrapped=())
    return "\n".join([NEEDS, *about, *tabular, ""]).encode()


def floats(tables: Mapping[str, Table], venue: Venue, scope: str) -> bytes:
    """Tables, by name, as captioned floats. `scope` keeps several boards' labels apart."""
    narrow = venue.two_columns and all(map(_fits_a_column, tables.values()))
    environment = "table" if narrow else "table*"
    made = [
        text
        for name, table in tables.items()
        for text in _floats(table, venue, environment, f"tab:{scope}{name}")
    ]
    for at in reversed(range(_FLOATS_IN_WAITING, len(made), _FLOATS_IN_WAITING)):
        made.insert(at, r"\clearpage")
    body = made or ["% There are no scores in any language of this table."]
    return "\n".join([NEEDS, *body, ""]).encode()


def _fits_a_column(table: Table) -> bool:
    # In a column, a long caption would take the room of the lines.
    return not table.notes and not fitting.CLOSE.wrapped(table, fitting.COLUMN_WIDTH)


def _floats(table: Table, venue: Venue, environment: str, label: str) -> list[str]:
    ruled = fitting.cluster_starts(table.lines)
    sentences = [breakable(table.caption), *_legend(table), *map(breakable, table.notes)]
    first = " ".join([*sentences, signed(table.signature)])
    page = fitting.COLUMN_WIDTH if environment == "table" else fitting.PAGE_WIDTH
    setting, pieces = fitting.fit(table, re.sub(r"\\[a-z]+|[{}]", "", first), page)
    opening = (
        rf"{{{setting.size}\tabcolsep={setting.gap}pt "
        rf"\aboverulesep={setting.rule_gap}pt \belowrulesep={setting.rule_gap}pt"
    )
    tabulars = [[opening, *_tabular(piece, ruled, setting.wrapped(piece)), "}"] for piece in pieces]
    return captioned(tabulars, first, label, venue, environment)


def captioned(
    tabulars: Sequence[list[str]], first: str, label: str, venue: Venue, environment: str
) -> list[str]:
    """A float for the lines of each piece of one table. `first` is the first one's caption."""
    made = []
    for at, tabular in enumerate(tabulars):
        caption = _CONTINUED if at else rf"\caption{{{first}}}\label{{{label}}}"
        body = [caption, *tabular] if venue.caption_above else [*tabular, caption]
        begin = rf"\begin{{{environment}}}[{'tp' if venue.two_columns else '!htbp'}]"
        made.append("\n".join([begin, r"\centering", *body, rf"\end{{{environment}}}"]))
    return made


def signed(signature: str) -> str:
    """The sentence that gives a signature. Only a long field, such as a model's name, may break."""
    fields = rf"\textbar{_BREAK}".join(breakable(field, 40) for field in signature.split("|"))
    return f"Signature:{_BREAK} {fields}."


def _legend(table: Table) -> list[str]:
    """Sentences on only the marks that this table uses. Colour is never the only cue."""
    kinds, reasons = {line.kind for line in table.lines}, {line.unranked for line in table.lines}
    sentences = {
        "Baselines are grey and in italics.": "baseline" in kinds,
        f"{_REFERENCE}Human references (green) are not ranked.": "reference" in kinds,
        f"{_UNRANKED['late']}Late, and not ranked.": "late" in reasons,
        f"{_UNRANKED['disqualified']}Disqualified.": "disqualified" in reasons,
        "Names in other scripts are transliterated.": any(
            romanised(line.name) != visible(line.name) for line in table.lines
        ),
        "Lines separate clusters.": bool(fitting.cluster_starts(table.lines)),
    }
    return [*table.legend, *(sentence for sentence, used in sentences.items() if used)]


def _tabular(table: Table, ruled: Collection[str], wrapped: Collection[str]) -> list[str]:
    names, count = "l", len(table.columns)
    if wrapped:
        taken = rf"{fitting.numbers_width(table.columns):.1f}em-{2 * count + 2}\tabcolsep"
        names = rf">{{\raggedright\hangindent=1em}}p{{\dimexpr\linewidth-{taken}\relax}}"
    rows = []
    for line in table.lines:
        cells = (_cell(column.cell(line.team)) for column in table.columns)
        row = " & ".join([_name(line, wrap=line.team in wrapped), *cells])
        if line.team in ruled or line.kind == "total":
            rows.append(r"\midrule")
        rows.append(rf"{_SHADES.get(line.kind, '')}{row} \\")
    uneven = list(map(_is_uneven, table.columns))
    headings = [
        rf"\multicolumn{{1}}{{c}}{{{latex(column.heading)}}}" if left else latex(column.heading)
        for column, left in zip(table.columns, uneven, strict=True)
    ]
    return [
        rf"\begin{{tabular}}{{{names}{''.join('l' if left else 'c' for left in uneven)}}}",
        r"\toprule",
        *_blocks(table),
        " & ".join([table.subject, *headings]) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}%",
    ]


def _is_uneven(column: Column) -> bool:
    """Whether a cell has a fourth decimal or a trailer. Flush left, the points then line up."""
    cells = column.cells.values()
    return any(cell.trailer or re.fullmatch(r"\d\.\d{4}", cell.text or "") for cell in cells)


def _blocks(table: Table) -> list[str]:
    cells, rules, start = [""], "", 2
    for title, members in groupby(column.block for column in table.columns):
        span = len(list(members))
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{latex(title)}}}")
        if title:
            rules += rf"\cmidrule(lr){{{start}-{start + span - 1}}}"
        start += span
    return [" & ".join(cells) + r" \\", rules] if rules else []


def _name(line: Line, *, wrap: bool) -> str:
    name = breakable(line.name, 8) if wrap else latex(line.name)
    # The braces keep a name that begins with '(' from being read as an argument of the rule above.
    name = rf"\textit{{{name}}}" if line.kind == "baseline" else f"{{{name}}}"
    if line.kind == "reference" and line.name:
        name += _REFERENCE
    return name + _UNRANKED.get(line.unranked or "", "")


def breakable(text: str, run: int = 16) -> str:
    """Escape a text, letting a long word break after any of `_./-`, or `run` characters."""

    def word(letters: str) -> str:
        if len(letters) <= run:
            return latex(letters)
        parts = re.findall(rf"[^_./-]{{1,{run}}}[_./-]?|[_./-]", letters)
        joints = [r"\allowbreak{}" if part[-1] in "_./-" else r"\penalty900{}" for part in parts]
        return "".join(map(str.__add__, map(latex, parts), [*joints[:-1], ""]))

    return " ".join(map(word, romanised(text).split(" ")))


def _cell(cell: Cell) -> str:
    if cell.text is None:
        return "--"
    text = cell.text.replace("-", "$-$").replace("+", "$+$").replace("–", "--")
    if cell.leading:
        text = rf"\textbf{{{text}}}"
    text = rf"\underline{{{text}}}" if cell.best else text
    if not cell.text:
        return rf"\raisebox{{0.3ex}}{{$\scriptstyle\pm{cell.spread}$}}" if cell.spread else ""
    below = rf"_{{\pm{cell.spread}}}" if cell.spread else ""
    above = f"^{{{latex(cell.mark).strip('$')}}}" if cell.mark else ""
    return f"{text}${below}{above}$" if cell.trailer else text


_TOO_LARGE = re.compile(r"^(?:Overfull \\[hv]box|LaTeX Warning: Float too large).*", re.MULTILINE)
_COMMAND = ("-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "tables.tex")
_UNDATED = r"\pdfinfoomitdate=1 \pdftrailerid{}"


@dataclass(frozen=True)
class Compiled:
    pdf: bytes
    overflows: list[str]
    """LaTeX's complaints about what does not fit its page."""


def compile_tables(documents: Sequence[Path], venue: Venue) -> Compiled:
    """Run pdflatex on the files of tables, each starting a new page."""
    program = shutil.which("pdflatex")
    if program is None:
        raise DetoxevalError(
            "The target `pdf` needs pdflatex, which is not on the PATH. On Debian or Ubuntu: "
            "apt-get install texlive-latex-recommended."
        )
    body = [path.read_text("utf-8") + r"\clearpage" for path in documents]
    lines = [venue.preamble, PACKAGES, _UNDATED, r"\begin{document}", *body, r"\end{document}"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tables.tex").write_text("\n".join(lines), "utf-8")
        done = subprocess.run(
            [program, *_COMMAND],
            cwd=folder,
            env=os.environ | {"max_print_line": "1000"},
            capture_output=True,
            check=False,
        )
        log = done.stdout.decode(errors="replace")
        if done.returncode:
            cause = "\n".join(log.splitlines()[-12:])
            raise DetoxevalError(f"pdflatex failed on {documents[0].parent}:\n{cause}")
        return Compiled(Path(folder, "tables.pdf").read_bytes(), _TOO_LARGE.findall(log))
