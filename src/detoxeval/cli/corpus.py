"""`detoxeval prepare` and `detoxeval audit`: building a corpus, and checking it."""

from pathlib import Path
from typing import Annotated

import typer

from detoxeval.cli import options
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import RESULTS_FORMAT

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

    from detoxeval.api.preparation import Sieve
    from detoxeval.api.preparation import prepare as sift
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
    from detoxeval.api import corpus_audit
    from detoxeval.core.parquet import write_parquet
    from detoxeval.report.terminal import console, show_findings, show_frame

    options.check_output(output, ".parquet", test_set, *(reference or ()))
    session = options.session(protocol, config, test_set, language, column)
    rows, _ = session.read(test_set, reference)
    lines, signature = corpus_audit.audit(session, rows, judge)
    show_findings(console(stderr=True), session.findings)
    if output:
        write_parquet(output, lines, {"format": RESULTS_FORMAT, "signature": signature})
    out = console()
    show_frame(out, corpus_audit.audit_summary(lines, session.languages(rows)))
    out.print(f"Signature: {signature}", soft_wrap=True)
