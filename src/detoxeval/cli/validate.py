"""`detoxeval validate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import Finding, count
from detoxeval.core.files import RESULTS_FORMAT


def validate(
    submission: Annotated[Path, typer.Argument(help="A file, an archive or a folder.")],
    test_set: options.TestSet,
    reference: options.References = None,
    language: options.Language = None,
    column: options.Column = None,
    config: options.ConfigFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")] = False,
) -> None:
    """Check a submission, with no model. Exit 0: it will be scored. Exit 1: it is refused."""
    from detoxeval.api.settings import DEFAULT_PROTOCOL, load_settings
    from detoxeval.ingest.named_files import NamedFiles

    with options.verdict_needed():
        keys = {"protocol": DEFAULT_PROTOCOL, **options.reading_keys(language, column)}
        settings = load_settings(config, keys, test_set)
        named = NamedFiles(settings.config, settings.typed_columns)
        _, (checked,) = named.read(test_set, reference or settings.references, [submission])
    findings = [*checked.findings, *named.findings]
    accepted = checked.outputs is not None
    rows = 0 if checked.outputs is None else checked.outputs.count()
    if as_json:
        verdict = {
            "format": RESULTS_FORMAT,
            "accepted": accepted,
            "rows": rows,
            "findings": list(map(asdict, findings)),
        }
        print(json.dumps(verdict, indent=2))
    else:
        _show(findings, f"Will be scored: {count(rows, 'row')}" if accepted else "Refused")
    raise typer.Exit(0 if accepted else 1)


def _show(findings: list[Finding], verdict: str) -> None:
    from detoxeval.report.terminal import console, show_findings

    out = console()
    # The gravest come last, where the eye is when the command ends.
    order = ("note", "warning", "error")
    show_findings(out, sorted(findings, key=lambda finding: order.index(finding.severity)))
    warnings = sum(finding.severity == "warning" for finding in findings)
    remark = f", with {count(warnings, 'warning')}" if warnings else ""
    out.print(f"{verdict}{remark}.", style="bold")
