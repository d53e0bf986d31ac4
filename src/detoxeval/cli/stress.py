"""`detoxeval stress`."""

from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError


def stress(
    test_set: options.TestSet,
    reference: options.References = None,
    protocol: options.Protocol = None,
    config: options.ConfigFile = None,
    margin: Annotated[float, typer.Option(help="By how much the references must lead.")] = 0.05,
    rows: Annotated[int, typer.Option(min=2, help="How many to draw from each language.")] = 200,
    with_references: Annotated[
        bool, typer.Option("--with-references", help="Let the protocol see the references.")
    ] = False,
    max_kept: Annotated[
        float | None,
        typer.Option(min=0, help="Also fail if a fault keeps more than this share of J, as 0.8."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    language: options.Language = None,
    column: options.Column = None,
) -> None:
    """Test whether cheap tricks score like human rewrites. Exit 1 if one does."""
    from detoxeval.api.stress import BEST_DELETION, HUMAN, StressTest
    from detoxeval.report.terminal import console, show_findings, show_frame

    with options.verdict_needed():
        session = options.session(protocol, config, test_set, language, column)
        test_rows, _ = session.read(test_set, reference)
        test = StressTest(session, test_rows, size=rows, seed=seed, with_references=with_references)
        means, kept = test.tricks(), test.faults()
        # The best deletion is often a sound rewrite, so it is shown but not judged.
        shares = kept.drop(BEST_DELETION).unpivot(index="lang", variable_name="fault")
        tested = shares.drop_nulls()
        if max_kept is not None and tested.is_empty():
            raise DetoxevalError(
                "--max-kept has nothing to judge: no fault's rule fits these rows."
            )
    show_findings(console(stderr=True), session.findings)
    out = console()
    for title, frame in (
        (f"Mean J, protocol {session.protocol.label}", means),
        ("The share of the references' J that a fault keeps", kept),
    ):
        out.print(title, style="bold")
        show_frame(
            out, frame.transpose(include_header=True, header_name="output", column_names="lang")
        )
    failures = [
        f"{name} in {line['lang']}"
        for line in means.iter_rows(named=True)
        for name in means.columns[2:-1]
        if line[HUMAN] - line[name] < margin
    ]
    rule = f"The references must lead each trick by {margin:g}."
    if max_kept is not None:
        rule += f" A fault other than {BEST_DELETION} may keep {max_kept:g} of their J."
        if untested := shares.height - tested.height:
            rule += f" No rule fitted in {untested} of {shares.height} cases, which show as '-'."
        failures += [
            f"{fault} in {lang}" for lang, fault, share in tested.rows() if share > max_kept
        ]
    verdict = f"Failed: {', '.join(failures)}." if failures else "Passed."
    out.print(f"{verdict} {rule}", style="bold")
    raise typer.Exit(bool(failures))
