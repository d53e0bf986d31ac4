"""`detoxeval score`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import RESULTS_FORMAT

if TYPE_CHECKING:
    import polars as pl

    from detoxeval.api.evaluation import Evaluation

_OFFICIAL = "The official evaluator's flags, which also print its table"
_IGNORED = "Accepted, and of no effect."


def score(
    submission: Annotated[
        Path | None, typer.Argument(help="A system's outputs: file, archive or folder.")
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
) -> None:
    """Score one system, without a campaign.

    Without --test-set, the file's own sources are the test set, and there are no references.
    """
    import polars as pl

    from detoxeval.api.evaluation import evaluate
    from detoxeval.core.parquet import write_parquet
    from detoxeval.report.systems import official_table, show_scores
    from detoxeval.report.terminal import console, show_findings
    from detoxeval.report.text import visible

    path, references = submission or submitted, reference or []
    if path is None or (submission and submitted) or "" in (test_set, *references):
        raise DetoxevalError(
            "Write `score FILE`, `score FILE --test-set FILE` or "
            "`score --submission FILE --reference FILE`."
        )
    if submitted and not (test_set or references):
        raise DetoxevalError("--submission needs --reference or --test-set. Or write `score FILE`.")
    alone = not (test_set or references)
    options.check_output(output, ".parquet", path, test_set or path, *references)
    named = test_set or next(iter(references), None)
    session = options.session(
        protocol, config, named, language, column, device=device, metrics=metric or None
    )
    evaluation = evaluate(session, [path], test_set, references)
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
        note = {
            "format": RESULTS_FORMAT,
            "protocol": evaluation.origin.label,
            "signature": evaluation.origin.signature,
        }
        write_parquet(
            output, system.segments.with_columns(protocol=pl.lit(evaluation.origin.label)), note
        )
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
        out.print(f"Signature: {evaluation.origin.signature}", soft_wrap=True)


def _as_json(
    evaluation: "Evaluation", averages: dict[str, float], intervals: "pl.DataFrame"
) -> dict[str, object]:
    (system,) = evaluation.systems
    return {
        "format": RESULTS_FORMAT,
        "team": system.name,
        "protocol": evaluation.origin.label,
        "signature": evaluation.origin.signature,
        "averages": averages,
        "languages": {row.pop("lang"): row for row in system.summary.drop("team").rows(named=True)},
        "intervals": {
            name: ends for name, *ends in intervals.select("column", "low", "high").rows()
        },
        "findings": [asdict(finding) for finding in (*evaluation.findings, *system.findings)],
    }
