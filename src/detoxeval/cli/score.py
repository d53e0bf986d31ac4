"""The commands on a system's file: `score`, `validate` and `pack`."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError, Finding, count
from detoxeval.core.files import RESULTS_FORMAT, write_bytes

if TYPE_CHECKING:
    from detoxeval.api.evaluation import Evaluation

_OFFICIAL = "The official evaluator's flags, which also print its table"
_IGNORED = "Accepted, and of no effect."


def score(
    submission: Annotated[
        list[Path] | None,
        typer.Argument(
            help="A system's outputs: file, archive or folder. Or several, or a pattern such as "
            "'out/{method}/{seed}.txt'."
        ),
    ] = None,
    test_set: Annotated[
        str | None, typer.Option(metavar="FILE", help="A file, a folder or an hf:// path.")
    ] = None,
    protocol: options.Protocol = None,
    config: options.ConfigFile = None,
    output: options.Rows = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    device: Annotated[str | None, typer.Option(help="cpu, mps, cuda or cuda:N.")] = None,
    language: options.Language = None,
    column: options.Column = None,
    submitted: Annotated[
        Path | None, typer.Option("--submission", rich_help_panel=_OFFICIAL)
    ] = None,
    reference: options.References = None,
    batch_size: Annotated[
        int | None, typer.Option("--batch_size", help=_IGNORED, rich_help_panel=_OFFICIAL)
    ] = None,
    fluency_batch_size: Annotated[
        int | None, typer.Option("--fluency_batch_size", help=_IGNORED, rich_help_panel=_OFFICIAL)
    ] = None,
    efficient: Annotated[str | None, typer.Option(help=_IGNORED, rich_help_panel=_OFFICIAL)] = None,
    metric: options.Metrics = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="The system to test the others against.")
    ] = None,
) -> None:
    """Score one system, or several into one table, without a campaign.

    Without --test-set, the file's own sources are the test set, and there are no references.
    """
    import polars as pl

    from detoxeval.api.evaluation import evaluate

    paths = submission or ([submitted] if submitted else [])
    references = reference or []
    test_files = references if test_set is None else [test_set, *references]
    if not paths or (submission and submitted) or "" in test_files:
        raise DetoxevalError(
            "Write `score FILE`, `score FILE --test-set FILE` or "
            "`score --submission FILE --reference FILE`."
        )
    if submitted and not test_files:
        raise DetoxevalError("--submission needs --reference or --test-set. Or write `score FILE`.")
    options.check_output(output, ".parquet", *paths, *test_files)
    keys = options.metric_keys(metric)
    if baseline:
        keys["statistics"] = {"baseline": baseline}
    # To the official evaluator, the file of references is the test set.
    sources = test_files[0] if test_files else None
    session = options.session(protocol, config, sources, language, column, device=device, **keys)
    evaluation = evaluate(session, paths, test_set, references)
    if baseline and not evaluation.roster:
        raise DetoxevalError("--baseline names one of several files, and only one is given.")
    segments = evaluation.segments
    _show_findings(evaluation)
    if output:
        origin = evaluation.origin
        rows = segments.drop(origin.protocol.working_columns)
        rows = rows.with_columns(protocol=pl.lit(origin.label))
        options.write_rows(output, rows, protocol=origin.label, signature=origin.signature)
    if as_json:
        print(json.dumps(evaluation.as_json(), indent=2))
    elif evaluation.roster:
        _show_methods(evaluation)
    else:
        _show_system(evaluation, official=bool(submitted or (references and not test_set)))


def _show_findings(evaluation: "Evaluation") -> None:
    from detoxeval.report.terminal import console, show_findings

    findings = []
    for team, finding in evaluation.findings:
        if not (team and evaluation.roster):
            findings.append(finding)
        elif finding.severity != "note":  # Each of dozens of line files would have a note.
            findings.append(replace(finding, message=f"{team}: {finding.message}"))
    show_findings(console(stderr=True), findings)


def _show_system(evaluation: "Evaluation", *, official: bool) -> None:
    """Print one system's scores, as our table or as the official evaluator's."""
    from detoxeval.report.terminal import console, official_table, show_scores, show_signatures
    from detoxeval.report.text import visible

    (team,) = evaluation.outputs
    origin, scores = evaluation.origin, evaluation.scores_of(team)
    if official:
        print(official_table(origin.protocol, scores.summary))
        console(stderr=True).print(f"Protocol {origin.label}. Signature: {origin.signature}")
    else:
        out = console()
        out.print(f"{visible(team)}, protocol {origin.label}", style="bold")
        show_scores(out, origin, scores.summary, scores.intervals)
        show_signatures(out, origin)


def _show_methods(evaluation: "Evaluation") -> None:
    from detoxeval.report.plain import as_text
    from detoxeval.report.tables import methods_table
    from detoxeval.report.terminal import console

    tables = [methods_table(evaluation.standings, each) for each in evaluation.comparisons]
    console().print(as_text(tables), end="", soft_wrap=True)


@options.verdict_needed()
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
        _show_verdict(findings, f"Will be scored: {count(rows, 'row')}" if accepted else "Refused")
    raise typer.Exit(0 if accepted else 1)


@options.verdict_needed()
def pack(
    submission: Annotated[Path, typer.Argument(help="A file, an archive or a folder.")],
    test_set: options.TestSet,
    output: Annotated[Path, typer.Option(help="The zip to write.")],
    language: options.Language = None,
    column: options.Column = None,
    config: options.ConfigFile = None,
) -> None:
    """Write the zip that the task's own scorer accepts. Exit 1: it would refuse some rows."""
    from detoxeval.api.settings import DEFAULT_PROTOCOL, load_settings
    from detoxeval.ingest.named_files import NamedFiles
    from detoxeval.ingest.packing import is_packed, official_findings, official_zip

    options.check_output(output, ".zip", submission, test_set, is_ours=is_packed)
    keys = {"protocol": DEFAULT_PROTOCOL, **options.reading_keys(language, column)}
    settings = load_settings(config, keys, test_set)
    # That scorer wants every released row, so each one that is missing is to be named.
    reading = settings.config.model_copy(update={"exclude": None, "min_coverage": 0})
    named = NamedFiles(reading, settings.typed_columns)
    rows, (checked,) = named.read(test_set, submissions=[submission])
    findings = [*official_findings(rows, checked), *named.findings]
    if checked.outputs is None or any(finding.severity == "error" for finding in findings):
        _show_verdict(findings, f"Did not write {output}")
        raise typer.Exit(1)
    write_bytes(output, official_zip(rows, checked.outputs))
    _show_verdict(findings, f"Wrote {count(rows.height, 'row')} to {output}")


def _show_verdict(findings: list[Finding], verdict: str) -> None:
    from detoxeval.report.terminal import console, show_findings

    out = console()
    # The gravest come last, where the eye is when the command ends.
    order = ("note", "warning", "error")
    show_findings(out, sorted(findings, key=lambda finding: order.index(finding.severity)))
    warnings = sum(finding.severity == "warning" for finding in findings)
    remark = f", with {count(warnings, 'warning')}" if warnings else ""
    out.print(f"{verdict}{remark}.", style="bold", soft_wrap=True)
