"""Compile the tables on a page of each venue's size, to see them as a paper will show them."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from detoxeval.core.errors import DetoxevalError
from detoxeval.report.latex import PACKAGES, Venue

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
