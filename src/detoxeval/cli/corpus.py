"""The commands on a corpus: `prepare`, `audit` and `stress`."""

from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError

Length = Annotated[int | None, typer.Option(min=0)]
Chance = Annotated[float | None, typer.Option(min=0, max=1)]
Judge = Annotated[str | None, typer.Option(metavar="NAME", help="One of the config's `judges`.")]


def prepare(
    corpus: Annotated[str, typer.Argument(help="A table with a column 'text', or a .txt file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The test set to write, a .tsv.")],
    min_chars: Length = None,
    max_chars: Length = None,
    min_words: Length = None,
    max_words: Length = None,
    min_toxicity: Chance = None,
    max_toxicity: Chance = None,
    most_toxic: Annotated[
        int | None, typer.Option(min=1, help="Keep this many in each language.")
    ] = None,
    lexicon: Annotated[
        str | None, typer.Option(metavar="FILE", help="Keep texts that have one of its words.")
    ] = None,
    judge: Judge = None,
    protocol: options.Protocol = None,
    config: options.ConfigFile = None,
    language: options.Language = None,
    column: options.Column = None,
) -> None:
    """Make a test set from a raw corpus, without its markup, mentions, links and duplicates."""
    import polars as pl

    from detoxeval.api.corpus import Sieve
    from detoxeval.api.corpus import prepare as sift
    from detoxeval.core.files import write_bytes
    from detoxeval.report.terminal import console, show_findings

    options.check_output(output, ".tsv", corpus)
    session = options.session(protocol, config, None, language, column)
    ranges = ((min_chars, max_chars), (min_words, max_words), (min_toxicity, max_toxicity))
    for step, texts in sift(session, corpus, Sieve(*ranges, lexicon, judge, most_toxic)):
        print(f"{texts.height:>10,}  {step}", flush=True)
        if texts.is_empty():
            break
    show_findings(console(stderr=True), session.findings)
    if texts.is_empty():
        raise DetoxevalError("No text is left, so nothing was written.")
    table = texts.select(toxic_sentence="source", neutral_sentence=pl.lit(None), lang="lang")
    write_bytes(output, table.write_csv(separator="\t").encode())
    print(f"Wrote {output}.")


def audit(
    test_set: options.TestSet,
    reference: options.References = None,
    judge: Judge = None,
    protocol: options.Protocol = None,
    config: options.ConfigFile = None,
    output: options.Rows = None,
    language: options.Language = None,
    column: options.Column = None,
) -> None:
    """Check a corpus's human references: violations, a judge's ratings, and writers' agreement."""
    from detoxeval.api import corpus
    from detoxeval.report.terminal import console, show_findings, show_frame

    options.check_output(output, ".parquet", test_set, *(reference or ()))
    session = options.session(protocol, config, test_set, language, column)
    rows, _ = session.read(test_set, reference)
    lines, signature = corpus.audit(session, rows, judge)
    show_findings(console(stderr=True), session.findings)
    options.write_rows(output, lines, signature=signature)
    out = console()
    show_frame(out, corpus.audit_summary(lines, session.languages(rows)))
    out.print(f"Signature: {signature}", soft_wrap=True)


@options.verdict_needed()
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

    session = options.session(protocol, config, test_set, language, column)
    test_rows, _ = session.read(test_set, reference)
    test = StressTest(session, test_rows, size=rows, seed=seed, with_references=with_references)
    means, kept = test.tricks(), test.faults()
    # The best deletion is often a sound rewrite, so it is shown but not judged.
    shares = kept.drop(BEST_DELETION).unpivot(index="lang", variable_name="fault")
    tested = shares.drop_nulls()
    if max_kept is not None and tested.is_empty():
        raise DetoxevalError("--max-kept has nothing to judge: no fault's rule fits these rows.")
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
