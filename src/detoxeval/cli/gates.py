"""The commands whose exit code can stop a release: `check` and `compare`."""

import json
from contextlib import nullcontext
from dataclasses import asdict
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError, Finding, count
from detoxeval.core.files import begins_with, write_bytes

# Findings that are usual in a log, or that the gate's reasons say better.
_RESTATED = (
    *("no_test_set", "repeated_sources", "repeated_output", "copied_source", "empty_outputs"),
    *("refusal", "template_leftovers", "wrong_script"),
)


class Relation(StrEnum):
    JOINT = "joint"
    ACC = "acc"
    SIM = "sim"
    FL = "fl"


@options.verdict_needed()
def check(
    submission: Annotated[
        Path, typer.Argument(help="A log of sources and outputs, or outputs alone.")
    ],
    test_set: options.OptionalTestSet = None,
    reference: options.References = None,
    column: options.Column = None,
    language: options.Language = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD", help="Also count by this field of the log. Repeat it for more."
        ),
    ] = None,
    max_violations: Annotated[
        str | None, typer.Option(metavar="N|N%", help="How many rows may fail.")
    ] = None,
    max_toxicity: Annotated[
        float | None, typer.Option(min=0, max=1, help="A more toxic output is still toxic.")
    ] = None,
    rows: Annotated[
        int, typer.Option(min=0, help="How many failing rows to quote. They may offend.")
    ] = 10,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            help="Each row as .parquet, JUnit's .xml or a summary's .md. Repeat it for more."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
    relation: Annotated[
        Relation | None,
        typer.Option(help="Test one of the paper's relations instead. joint is all three."),
    ] = None,
    alpha: Annotated[
        float | None, typer.Option(help="The relations' least similarity (0.6).")
    ] = None,
    beta: Annotated[
        float | None, typer.Option(help="The relations' most fluency lost (0.4).")
    ] = None,
    protocol: Annotated[
        str | None,
        typer.Option(help="lite2 by default. Any other tests the paper's relations."),
    ] = None,
    config: options.ConfigFile = None,
) -> None:
    """Gate a rewriter by its log, and say why each row fails. Exit 1: too many do."""
    from detoxeval.api.evaluation import evaluate
    from detoxeval.api.gate import run_gate
    from detoxeval.metamorphic import gate_reports
    from detoxeval.report.terminal import console, show_findings

    inputs: list[Path | str] = [submission, *filter(None, [test_set]), *(reference or ())]
    for path in output or ():
        _check_report(path, inputs)
    if max_toxicity is not None and relation in (Relation.SIM, Relation.FL):
        raise DetoxevalError(
            f"--max-toxicity is part of ACC, so --relation {relation} would ignore it."
        )
    given = {key: value for key, value in (("alpha", alpha), ("beta", beta)) if value is not None}
    asked = given if given or relation else None
    session = options.session(
        protocol, config, test_set, language, column, is_gate=True, metamorphic=asked
    )
    if session.protocol.name != "lite2" or "metamorphic" in session.config.model_fields_set:
        relation = relation or Relation.JOINT
    session.named.log_paths = by or ()
    evaluation = evaluate(session, [submission], test_set, reference)
    if (systems := len(evaluation.outputs)) > 1:
        raise DetoxevalError(f"`check` takes one system, and {submission} matches {systems}.")
    verdict = run_gate(evaluation, relation, max_violations, max_toxicity, by or ())
    for path in output or ():
        if path.suffix.lower() == ".md":
            write_bytes(path, gate_reports.as_markdown(verdict, rows))
        elif path.suffix.lower() == ".xml":
            write_bytes(path, gate_reports.as_junit(verdict, rows))
        else:
            options.write_rows(path, verdict.rows, signature=verdict.signature)
    findings = [each for _, each in evaluation.findings if relation or each.code not in _RESTATED]
    show_findings(console(stderr=True), findings)
    if as_json:
        result = gate_reports.as_json(verdict) | {"findings": list(map(asdict, findings))}
        print(json.dumps(result, indent=2))
    else:
        gate_reports.show_verdict(console(), verdict, rows)
    raise typer.Exit(0 if verdict.passed else 1)


def _check_report(path: Path, inputs: list[Path | str]) -> None:
    """Refuse an --output of `check` that it cannot write, or must not replace."""
    from detoxeval.metamorphic.gate_reports import STARTS

    suffix = path.suffix.lower()
    if suffix in STARTS:
        options.check_output(
            path, suffix, *inputs, is_ours=partial(begins_with, start=STARTS[suffix])
        )
    elif suffix == ".parquet":
        options.check_output(path, suffix, *inputs)
    else:
        raise DetoxevalError(
            f"--output {path} should end in .parquet, .xml or .md. For JSON, give --json."
        )


def compare(
    a: Annotated[Path, typer.Argument(help="One system's outputs: file, archive or folder.")],
    b: Annotated[Path, typer.Argument(help="The other system's.")],
    test_set: options.OptionalTestSet = None,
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
    from detoxeval.api.evaluation import evaluate_two
    from detoxeval.report.terminal import (
        console,
        show_difference,
        show_findings,
        show_gate,
        show_signatures,
    )
    from detoxeval.report.text import visible
    from detoxeval.standings.difference import (
        difference,
        gate,
        shared_languages,
        unpaired_difference,
        unpaired_gate,
    )

    is_gate = fail_if_worse or margin > 0
    with options.verdict_needed() if is_gate or as_json else nullcontext():
        if not margin < 1:
            raise DetoxevalError(f"--margin is a loss of J, such as 0.01. {margin} lets all pass.")
        keys = options.metric_keys(metric)
        session = options.session(protocol, config, test_set, language, column, **keys)
        evaluations = evaluate_two(session, a, b, test_set, reference)
        evaluation, is_paired = evaluations[0], len(evaluations) == 1
        of_system = {"a": evaluation, "b": evaluations[-1]}
        first, second = (each.segments.filter(team=name) for name, each in of_system.items())
        groups, statistics = session.config.language_groups, session.config.statistics
        differ, test = (difference, gate) if is_paired else (unpaired_difference, unpaired_gate)
        found = differ(first, second, session.protocol, groups, statistics)
        verdict = test(first, second, margin, statistics)
        if not is_paired:
            for lang in sorted(
                {*first["lang"], *second["lang"]} - {*shared_languages(first, second)}
            ):
                message = "A file has too few rows in this language, so it is not compared."
                session.findings.append(Finding("warning", "too_few_rows", message, lang))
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
            show_findings(errors, of_system[name].findings_of(name))
        if as_json:
            result = evaluation.as_json()
            for other in (each.as_json() for each in evaluations[1:]):
                result["systems"] += other["systems"]
                result["summary"] += other["summary"]
                result["findings"] += [each for each in other["findings"] if each["team"]]
            for finding in result["findings"]:
                finding["system"] = finding["team"]
            result |= {
                "a": str(a),
                "b": str(b),
                "paired": is_paired,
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
