"""The commands whose exit code can stop a release: `check` and `compare`."""

import json
import re
from collections.abc import Iterable
from contextlib import nullcontext
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError, Finding, count


class Relation(StrEnum):
    JOINT = "joint"
    ACC = "acc"
    SIM = "sim"
    FL = "fl"


class GateLimits(NamedTuple):
    """How many rows may violate the relation, and how toxic an output may be."""

    violations: str
    toxicity: float | None


def default_limits(kinds: Iterable[str]) -> GateLimits:
    """The limits for relations that are measured by models of these kinds."""
    # Set so that people's rewrites pass, and fail once a quarter are spoiled: see docs/lite.md.
    return GateLimits("20%", 0.5) if set(kinds) == {"lite2"} else GateLimits("5%", None)


@options.verdict_needed()
def check(
    submission: Annotated[Path, typer.Argument(help="A system's outputs.")],
    test_set: options.TestSet,
    reference: options.References = None,
    max_violations: Annotated[
        str | None,
        typer.Option(
            metavar="N|N%", help="How many rows may violate the relation (5%, or 20% under lite2)."
        ),
    ] = None,
    max_toxicity: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="A more toxic output violates ACC (0.5 under lite2)."),
    ] = None,
    relation: Annotated[Relation, typer.Option(help="joint is any of the three.")] = Relation.JOINT,
    rows: Annotated[
        int, typer.Option(min=0, help="How many of the worst rows to print. They may offend.")
    ] = 10,
    alpha: Annotated[float | None, typer.Option(help="The least similarity (0.6).")] = None,
    beta: Annotated[float | None, typer.Option(help="The most fluency lost (0.4).")] = None,
    protocol: Annotated[
        str | None,
        typer.Option(help="lite2, for its one small model instead of the paper's three."),
    ] = None,
    config: options.ConfigFile = None,
    output: options.Rows = None,
    language: options.Language = None,
    column: options.Column = None,
) -> None:
    """Gate a system by the metamorphic relations. Exit 1: too many rows violate them."""
    from detoxeval.api.evaluation import evaluate
    from detoxeval.metamorphic.relations import count_violations, severity, still_toxic
    from detoxeval.metamorphic.tables import show_violations
    from detoxeval.report.terminal import console, show_findings, show_frame

    options.check_output(output, ".parquet", submission, test_set, *(reference or ()))
    if max_toxicity is not None and relation in (Relation.SIM, Relation.FL):
        raise DetoxevalError(
            f"--max-toxicity is part of ACC, so --relation {relation} would ignore it."
        )
    given = {key: value for key, value in (("alpha", alpha), ("beta", beta)) if value is not None}
    session = options.session(protocol, config, test_set, language, column, metamorphic=given)
    evaluation = evaluate(session, [submission], test_set, reference)
    if (systems := len(evaluation.outputs)) > 1:
        raise DetoxevalError(f"`check` takes one system, and {submission} matches {systems}.")
    usual = default_limits(probe.kind for probe in session.probes.values())
    limit = usual.violations if max_violations is None else max_violations
    ceiling = usual.toxicity if max_toxicity is None else max_toxicity
    allowed = _allowed(limit, evaluation.rows.height)
    segments, signature = session.apply_relations(evaluation.rows, evaluation.outputs, ceiling)
    if ceiling is None:
        session.findings += still_toxic(segments)
    options.write_rows(output, segments, signature=signature)
    show_findings(console(stderr=True), [finding for _, finding in evaluation.findings])
    out, thresholds = console(), session.config.metamorphic
    show_frame(out, count_violations(segments, session.languages(evaluation.rows)).drop("team"))
    out.print(f"Signature: {signature}", soft_wrap=True)
    violating = segments.filter(relation.value)
    failed = violating.height > allowed
    if failed:
        # A row without an output has nothing to show, so it comes last.
        order = (violating["status"] == "ok", severity(thresholds.alpha, thresholds.beta))
        show_violations(out, violating.sort(order, descending=True, maintain_order=True).head(rows))
    out.print(
        f"\n{'Failed' if failed else 'Passed'}: {violating.height:,} of {segments.height:,} rows "
        f"({violating.height / segments.height:.1%}) violate {relation.name}, and {allowed:,} may.",
        style="bold",
    )
    raise typer.Exit(1 if failed else 0)


def _allowed(limit: str, rows: int) -> int:
    """How many rows may violate the relation, given --max-violations as a number or a share."""
    if re.fullmatch(r"[0-9]+", limit):
        if int(limit) >= rows:
            raise DetoxevalError(
                f"This check cannot fail: --max-violations is {limit}, and there are only {rows:,} "
                "rows. Give a share such as 5%, or 100% to count the violations and no more."
            )
        return int(limit)
    if (share := re.fullmatch(r"([0-9]*\.?[0-9]+) ?%", limit)) and Fraction(share[1]) <= 100:
        return int(Fraction(share[1]) * rows / 100)
    raise DetoxevalError(
        f"--max-violations is a number of rows or a share such as 5%, not {limit!r}."
    )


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
