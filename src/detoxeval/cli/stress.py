"""`detoxeval stress`."""

from typing import Annotated

import typer

from detoxeval.cli import options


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
    seed: Annotated[int, typer.Option(min=0)] = 0,
    language: options.Language = None,
    column: options.Column = None,
) -> None:
    """Test whether cheap tricks score like human rewrites. Exit 1 if one does."""
    from detoxeval.api.stress import HUMAN
    from detoxeval.api.stress import stress as attack
    from detoxeval.report.terminal import console, show_findings, show_frame

    with options.verdict_needed():
        session = options.session(protocol, config, test_set, language, column)
        test_rows, _ = session.read(test_set, reference)
        means = attack(session, test_rows, size=rows, seed=seed, with_references=with_references)
    show_findings(console(stderr=True), session.findings)
    out = console()
    out.print(f"Mean J, protocol {session.protocol.label}", style="bold")
    show_frame(out, means.transpose(include_header=True, header_name="output", column_names="lang"))
    failures = [
        f"{name} in {line['lang']}"
        for line in means.iter_rows(named=True)
        for name in means.columns[2:-1]
        if line[HUMAN] - line[name] < margin
    ]
    verdict = f"Failed: {', '.join(failures)}." if failures else "Passed."
    out.print(f"{verdict} The references must lead each trick by {margin:g}.", style="bold")
    raise typer.Exit(bool(failures))
