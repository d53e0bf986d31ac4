"""`detoxeval compare`."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError, Finding, count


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
    metric: options.Metrics = None,
    fail_if_worse: Annotated[
        bool,
        typer.Option(
            "--fail-if-worse", help="Exit 1 if A is significantly worse than B, and 2 for an error."
        ),
    ] = False,
    margin: Annotated[
        float, typer.Option(min=0, help="A loss of J up to this does not count as worse.")
    ] = 0.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Say whether two systems really differ, in which metrics, languages and rows."""
    from detoxeval.api.evaluation import evaluate
    from detoxeval.report.terminal import (
        console,
        show_difference,
        show_findings,
        show_gate,
        show_signatures,
    )
    from detoxeval.report.text import visible
    from detoxeval.standings.difference import difference, gate

    is_gate = fail_if_worse or margin > 0
    with options.verdict_needed() if is_gate or as_json else nullcontext():
        if not margin < 1:
            raise DetoxevalError(f"--margin is a loss of J, such as 0.01. {margin} lets all pass.")
        keys = options.metric_keys(metric)
        session = options.session(protocol, config, test_set, language, column, **keys)
        evaluation = evaluate(session, [a, b], test_set, reference, names=["a", "b"])
        first, second = (evaluation.segments.filter(team=name) for name in "ab")
        groups, statistics = session.config.language_groups, session.config.statistics
        found = difference(first, second, session.protocol, groups, statistics)
        verdict = gate(first, second, margin, statistics)
        if not verdict.can_fail:
            message = (
                f"Even with a J of 0 in all {count(first.height, 'row')}, A would not be "
                f"significantly worse than B, whose J is {found.means['b'][0]:.4f}."
            )
            if is_gate:
                remedy = "more rows, a better B or a smaller --margin"
                raise DetoxevalError(f"This test cannot fail. {message} It needs {remedy}.")
            session.findings.append(Finding("warning", "too_few_rows", message))

        out, errors = console(), console(stderr=True)
        show_findings(errors, evaluation.findings_of(None))
        for name, path in (("a", a), ("b", b)):
            heading = f"{name.upper()}: {visible(str(path))}"
            (errors if as_json else out).print(heading, style="bold", soft_wrap=True)
            show_findings(errors, evaluation.findings_of(name))
        if as_json:
            result = evaluation.as_json()
            for finding in result["findings"]:
                finding["system"] = finding["team"]
            result |= {
                "a": str(a),
                "b": str(b),
                "alpha": statistics.alpha,
                "margin": verdict.margin,
                "p": verdict.p,
                "worse": verdict.failed,
                "means": found.means.rows(named=True),
                "metrics": found.metrics.rows(named=True),
            }
            print(json.dumps(result, indent=2))
        else:
            out.print(f"Protocol {evaluation.origin.label}")
            show_difference(out, evaluation.origin, found, statistics, rows)
            out.print()
            show_signatures(out, evaluation.origin)
            if is_gate:
                show_gate(out, verdict)
    if fail_if_worse and verdict.failed:
        raise typer.Exit(1)
