"""`detoxeval compare`."""

from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options


def compare(
    a: Annotated[Path, typer.Argument(help="One system's outputs: file, archive or folder.")],
    b: Annotated[Path, typer.Argument(help="The other system's.")],
    test_set: options.TestSet,
    reference: options.References = None,
    protocol: options.Protocol = None,
    config: options.ConfigFile = None,
    rows: Annotated[
        int, typer.Option(min=0, help="How many of the deciding rows to print. They may offend.")
    ] = 5,
    language: options.Language = None,
    column: options.Column = None,
) -> None:
    """Say whether two systems really differ, in which languages and in which rows."""
    from detoxeval.analysis.difference import difference
    from detoxeval.api.evaluation import evaluate
    from detoxeval.report.systems import show_difference
    from detoxeval.report.terminal import console, show_findings
    from detoxeval.report.text import visible

    session = options.session(protocol, config, test_set, language, column)
    evaluation = evaluate(session, [a, b], test_set, reference)
    out, errors = console(), console(stderr=True)
    show_findings(errors, evaluation.findings)
    for letter, path, system in zip("AB", (a, b), evaluation.systems, strict=True):
        out.print(f"{letter}: {visible(str(path))}", style="bold", soft_wrap=True)
        show_findings(errors, system.findings)
    out.print(f"Protocol {evaluation.origin.label}")
    first, second = (system.segments for system in evaluation.systems)
    groups, statistics = session.config.language_groups, session.config.statistics
    show_difference(out, difference(first, second, groups, statistics), statistics, rows)
    out.print(f"\nSignature: {evaluation.origin.signature}", soft_wrap=True)
