"""`detoxeval score`."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import RESULTS_FORMAT

if TYPE_CHECKING:
    import polars as pl

    from detoxeval.api.evaluation import Evaluation
    from detoxeval.api.methods import Study
    from detoxeval.standings.standings import Origin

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
    from detoxeval.api.methods import is_pattern, study
    from detoxeval.report.systems import official_table, show_scores, show_signatures
    from detoxeval.report.terminal import console, show_findings
    from detoxeval.report.text import visible

    paths, references = submission or ([submitted] if submitted else []), reference or []
    if not paths or (submission and submitted) or "" in (test_set, *references):
        raise DetoxevalError(
            "Write `score FILE`, `score FILE --test-set FILE` or "
            "`score --submission FILE --reference FILE`."
        )
    if submitted and not (test_set or references):
        raise DetoxevalError("--submission needs --reference or --test-set. Or write `score FILE`.")
    alone = not (test_set or references)
    options.check_output(output, ".parquet", *paths, *filter(None, [test_set]), *references)
    named = test_set or next(iter(references), None)
    keys = options.metric_keys(metric) | (
        {"statistics": {"baseline": baseline}} if baseline else {}
    )
    session = options.session(protocol, config, named, language, column, device=device, **keys)
    if len(paths) > 1 or is_pattern(paths[0]):
        _report_several(study(session, paths, test_set, references), output, as_json=as_json)
        return
    if baseline:
        raise DetoxevalError("--baseline names one of several files, and only one is given.")
    evaluation = evaluate(session, paths, test_set, references)
    (system,) = evaluation.systems
    show_findings(console(stderr=True), [*evaluation.findings, *system.findings])
    line = system.leaderboard.row(0, named=True)
    # A lone file decides its own languages, and a mean over some of a group's is not that average.
    averages = {
        name: line[name]
        for name, languages in session.config.language_groups.items()
        if line[name] is not None and not (alone and set(languages) - set(line))
    }
    intervals = system.intervals.filter(
        pl.col("column").is_in([*averages, *system.summary["lang"]])
    )
    if output:
        _write_rows(output, evaluation.origin, system.segments)
    if as_json:
        print(json.dumps(_as_json(evaluation, averages, intervals), indent=2))
    elif submitted or (references and not test_set):
        print(official_table(session.protocol, system.summary))
        console(stderr=True).print(
            f"Protocol {evaluation.origin.label}. Signature: {evaluation.origin.signature}"
        )
    else:
        out = console()
        out.print(f"{visible(system.name)}, protocol {evaluation.origin.label}", style="bold")
        show_scores(out, evaluation.origin, system.summary, intervals)
        show_signatures(out, evaluation.origin)


def _report_several(found: "Study", output: Path | None, *, as_json: bool) -> None:
    from detoxeval.report.methods import figures_frame, methods_table
    from detoxeval.report.plain import as_text
    from detoxeval.report.terminal import console, show_findings

    origin, errors = found.standings.origin, console(stderr=True)
    for team, finding in found.findings:
        if team and finding.severity == "note":  # Each of dozens of line files would have one.
            continue
        message = f"{team}: {finding.message}" if team else finding.message
        show_findings(errors, [replace(finding, message=message)])
    if output:
        _write_rows(output, origin, found.segments)
    if as_json:
        result = _about(origin) | {
            "metric_signatures": origin.side_signatures,
            "methods": figures_frame(found.comparisons).rows(named=True),
            "summary": found.standings.submissions.summary.rows(named=True),
            "findings": [{"team": team, **asdict(finding)} for team, finding in found.findings],
        }
        print(json.dumps(result, indent=2))
    else:
        tables = [methods_table(found.standings, comparison) for comparison in found.comparisons]
        console().print(as_text(tables), end="", soft_wrap=True)


def _about(origin: "Origin") -> dict[str, object]:
    return {"format": RESULTS_FORMAT, "protocol": origin.label, "signature": origin.signature}


def _write_rows(output: Path, origin: "Origin", segments: "pl.DataFrame") -> None:
    import polars as pl

    from detoxeval.core.parquet import write_parquet

    rows = segments.drop(origin.protocol.working_columns)
    write_parquet(output, rows.with_columns(protocol=pl.lit(origin.label)), _about(origin))


def _as_json(
    evaluation: "Evaluation", averages: dict[str, float], intervals: "pl.DataFrame"
) -> dict[str, object]:
    (system,) = evaluation.systems
    return {
        "format": RESULTS_FORMAT,
        "team": system.name,
        "protocol": evaluation.origin.label,
        "signature": evaluation.origin.signature,
        "metric_signatures": evaluation.origin.side_signatures,
        "averages": averages,
        "languages": {row.pop("lang"): row for row in system.summary.drop("team").rows(named=True)},
        "intervals": {
            name: ends for name, *ends in intervals.select("column", "low", "high").rows()
        },
        "findings": [asdict(finding) for finding in (*evaluation.findings, *system.findings)],
    }
