"""Tables as Markdown, CSV and plain text, with the very digits that the paper shows."""

import csv
import io
from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size

from detoxeval.report.tables import Cell, Column, Line, Table
from detoxeval.report.text import guarded, markdown, visible


def as_markdown(tables: Iterable[Table]) -> bytes:
    return "\n".join(map(_markdown, tables)).encode()


def as_csv(table: Table) -> bytes:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    headings = (
        f"{column.block} {column.key or column.heading}".strip() for column in table.columns
    )
    writer.writerow(
        ["team", "name", "kind", "unranked", "cluster", *map(guarded, headings), "signature"]
    )
    for line in table.lines:
        about = (guarded(line.team), guarded(line.name), line.kind, line.unranked, line.cluster)
        cells = (_plain(column.cell(line.team)) for column in table.columns)
        # A spreadsheet reads '-0.5' as a number, and '-0.5 ± 0.1' as a formula.
        safe = (guarded(text) if text and " " in text else text for text in cells)
        writer.writerow([*about, *safe, table.signature])
    return buffer.getvalue().encode()


def as_text(tables: Iterable[Table]) -> str:
    """The tables for a terminal, without their bold."""
    return "\n".join(map(_text, tables))


def _with_clusters(table: Table) -> list[Column]:
    """The columns, and one of the clusters, which LaTeX shows by rules."""
    cells = {line.team: Cell(str(line.cluster)) for line in table.lines if line.cluster}
    return [*table.columns, Column("Cluster", cells)] if cells else table.columns


def _text(table: Table) -> str:
    columns = _with_clusters(table)
    rows = [[table.subject, *(column.title for column in columns)]]
    for line in table.lines:
        name = visible(line.name) + "".join(f" ({remark})" for remark in _remarks(line))
        cells = (_plain(column.cell(line.team)) or "-" for column in columns)
        rows.append([name, *cells])
    widths = [max(map(cell_len, cells)) for cells in zip(*rows, strict=True)]
    lines = ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
    lines.insert(1, "─" * (sum(widths) + 2 * len(widths) - 2))
    notes = map(visible, table.notes)
    return "\n".join(
        [visible(table.caption), "", *lines, "", *notes, f"Signature: {table.signature}", ""]
    )


def _plain(cell: Cell) -> str | None:
    return cell.text and cell.text + cell.trailer


def _markdown(table: Table) -> str:
    columns = _with_clusters(table)
    headings = [markdown(column.title) for column in columns]
    rows = [[table.subject, *headings], [":--", *["--:"] * len(headings)]]
    for line in table.lines:
        cells = (_cell(column.cell(line.team)) for column in columns)
        rows.append([_name(line), *cells])
    return "\n".join(
        [
            markdown(" ".join([table.caption, *table.legend, *table.notes])),
            "",
            *(f"| {' | '.join(row)} |" for row in rows),
            "",
            f"Signature: `{table.signature}`",
            "",
        ]
    )


def _remarks(line: Line) -> list[str]:
    remarks = (line.kind, line.unranked)
    return [remark for remark in remarks if remark and remark not in ("team", "total")]


def _name(line: Line) -> str:
    return markdown(line.name) + "".join(f" *({remark})*" for remark in _remarks(line))


def _cell(cell: Cell) -> str:
    text = f"**{cell.text}**" if cell.leading else cell.text or "–"
    return (f"<ins>{text}</ins>" if cell.best else text) + cell.trailer
