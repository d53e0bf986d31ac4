"""A gate's verdict for the terminal, and as JSON, Markdown and JUnit XML."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

import polars as pl
from rich.console import Console

from detoxeval.core.files import RESULTS_FORMAT
from detoxeval.metamorphic.gate import Verdict
from detoxeval.report.terminal import show_frame
from detoxeval.report.text import markdown, visible

STARTS = {".md": "<!-- detoxeval check -->", ".xml": '<testsuites name="detoxeval check"'}
"""By suffix, how our files begin, and so are known again."""

_LONGEST_TEXT = 300
_MOST_GROUPS = 100  # GitHub refuses a summary of over 1 MB.


def as_json(verdict: Verdict) -> dict[str, Any]:
    """What `--json` prints, but for the findings."""
    return {
        "format": RESULTS_FORMAT,
        "passed": verdict.passed,
        "signature": verdict.signature,
        "rows": verdict.rows.height,
        "failed": verdict.failed,
        "allowed": verdict.allowed,
        "reasons": verdict.reasons,
        "languages": _by_value(verdict.languages),
        "by": {field: _by_value(verdict.counts(column)) for field, column in verdict.by.items()},
    }


def show_verdict(out: Console, verdict: Verdict, rows: int) -> None:
    """Print the counts, some failing rows, and the verdict."""
    for table in _tables(verdict):
        show_frame(out, table)
    out.print(f"Signature: {verdict.signature}", soft_wrap=True)
    for heading, texts in _examples(verdict.rows, rows):
        out.print(f"\n{visible(heading)}", style="bold", soft_wrap=True)
        for label, text in texts.items():
            out.print(f"  {label}  {visible(text)}", soft_wrap=True)
    out.print(f"\n{_summary(verdict)}", style="bold", soft_wrap=True)


def as_markdown(verdict: Verdict, rows: int) -> bytes:
    """What `show_verdict` prints, for a job's summary."""
    lines = [STARTS[".md"], "## Rewrites", "", f"**{markdown(_summary(verdict))}**", ""]
    for table in _tables(verdict):
        cells = [[markdown(str(cell)) for cell in row] for row in (table.columns, *table.rows())]
        cells.insert(1, ["---", *["---:"] * (table.width - 1)])
        lines += [*(f"| {' | '.join(row)} |" for row in cells), ""]
    for heading, texts in _examples(verdict.rows, rows):
        lines.append(f"- **{markdown(heading)}**")
        lines += [f"  - {label}: {markdown(text)}" for label, text in texts.items()]
    return "\n".join([*lines, "", f"Signature: `{verdict.signature}`", ""]).encode()


def as_junit(verdict: Verdict, rows: int) -> bytes:
    """A test for all rows and one for each language, so that its failures are the gate's."""
    tests = [("all rows", verdict.rows, verdict.failed, verdict.allowed)]
    for lang, failed, allowed in verdict.languages.select("value", "failed", "allowed").rows():
        tests.append((lang, verdict.rows.filter(lang=lang), failed, allowed))
    failures = sum(failed > allowed for *_, failed, allowed in tests)
    totals = {"name": "detoxeval check", "tests": str(len(tests)), "failures": str(failures)}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals)
    for name, tested, failed, allowed in tests:
        case = ElementTree.SubElement(suite, "testcase", classname="detoxeval", name=name)
        if failed > allowed:
            message = f"{failed:,} of {tested.height:,} rows fail, and {allowed:,} may."
            text = "\n".join(
                visible(line)
                for heading, texts in _examples(tested, rows)
                for line in (heading, *(f"  {label}  {text}" for label, text in texts.items()))
            )
            # XML has no way to write these two.
            ElementTree.SubElement(case, "failure", message=message).text = re.sub(
                "[\ufffe\uffff]", "\ufffd", text
            )
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode").encode()


def _by_value(counts: pl.DataFrame) -> Mapping[str, Any]:
    return counts.rows_by_key("value", named=True, unique=True)


def _summary(verdict: Verdict) -> str:
    total, failed = verdict.rows.height, verdict.failed
    fail = f"violate {verdict.relation.upper()}" if verdict.relation else "fail"
    summary = (
        f"{'Passed' if verdict.passed else 'Failed'}: {failed:,} of {total:,} rows "
        f"({failed / total:.1%}) {fail}, and {verdict.allowed:,} may."
    )
    over = verdict.languages.filter(~pl.col("passed"))["value"]
    return f"{summary} Too many fail in {', '.join(over)}." if len(over) else summary


def _tables(verdict: Verdict) -> Iterator[pl.DataFrame]:
    """The counts by language and by each field, with a column for each reason that occurs."""
    reasons = [pl.col("reasons").struct[name] for name, rows in verdict.reasons.items() if rows]
    yield verdict.languages.select(
        pl.col("value").alias("language"), "rows", "failed", "allowed", *reasons
    )
    share = pl.format("{}%", (100 * pl.col("failed") / pl.col("rows")).round(1)).alias("share")
    for field, column in verdict.by.items():
        counts, heading = verdict.counts(column), f"by {visible(field)}"
        if counts.height > _MOST_GROUPS:
            heading += f" (the {_MOST_GROUPS} of {counts.height:,} with most failures)"
            counts = counts.sort("failed", descending=True, maintain_order=True).head(_MOST_GROUPS)
        yield counts.select(pl.col("value").alias(heading), "rows", "failed", share, *reasons)


def _examples(rows: pl.DataFrame, number: int) -> Iterator[tuple[str, dict[str, str]]]:
    """Some failing rows, of each reason in turn: a heading, and texts by their labels."""
    turn = pl.int_range(pl.len()).over(pl.col("reasons").list.first())
    for row in rows.filter(~pl.col("passed")).sort(turn, "row").head(number).iter_rows(named=True):
        place = f"Line {row['line']}" if row["line"] else f"Test row {row['row']}"
        about = ", ".join(filter(None, (row["lang"], row["id"])))
        texts = {"Source": row["source"], "Output": row["output"]}
        if "still toxic" in row["reasons"]:
            texts["Toxic"] = ", ".join(row.get("toxic_words") or ())
        change = [row.get("changed_from"), row.get("changed_to")]
        if "meaning changed" in row["reasons"] and any(change):
            texts["Changed"] = " → ".join(words or "…" for words in change)
        shown = {
            label: text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
            for label, text in texts.items()
            if text
        }
        yield f"{place} ({about}): {', '.join(row['reasons'])}", shown
