"""Make a test set from a raw corpus. The cheap steps come first, so that models see less."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from detoxeval.analysis.cleaning import cleaned, has_entry, spelled
from detoxeval.api.asking import ask, require_judge
from detoxeval.api.session import Session
from detoxeval.assessments.metamorphic.probes import language_warnings
from detoxeval.core.scripts import words_of
from detoxeval.ingest.audit import folded
from detoxeval.ingest.corpora import read_corpus, read_lexicon
from detoxeval.ingest.kinds import CORPUS
from detoxeval.ingest.reader import Reader

Range = tuple[float | None, float | None]
"""A lowest and a highest value, both included. None is no limit."""


@dataclass(frozen=True)
class Sieve:
    """The filters that a corpus's texts must pass to enter a test set."""

    characters: Range = (None, None)
    words: Range = (None, None)
    toxicity: Range = (None, None)
    lexicon: str | None = None
    judge: str | None = None
    most_toxic: int | None = None


def prepare(session: Session, corpus: str, sieve: Sieve) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each step, and the `source` and `lang` of the texts that are left after it."""
    require_judge(session, sieve.judge)
    source = pl.col("source")
    reader = Reader(CORPUS, session.config, findings=session.findings)
    texts = read_corpus(reader, session.named.files(corpus))
    session.named.check_columns(reader.headings_met, None)
    yield "read", texts
    texts = texts.with_columns(source.map_elements(cleaned, pl.String))
    yield "with words, once cleaned", (texts := texts.filter(source.str.contains(r"\p{L}")))
    yield "distinct", (texts := texts.filter(folded(source).is_first_distinct().over("lang")))
    words = source.map_elements(lambda text: len(words_of(text)), pl.Int64)
    for unit, size, ends in (
        ("characters", source.str.len_chars(), sieve.characters),
        ("words", words, sieve.words),
    ):
        if ends != (None, None):
            yield f"within the limits of {unit}", (texts := texts.filter(_within(size, ends)))
    if sieve.lexicon:
        entries = read_lexicon(session.named.files(sieve.lexicon), session.config.limits)
        lexicon = set(map(spelled, entries)) - {""}
        listed = source.map_elements(lambda text: has_entry(lexicon, text), pl.Boolean)
        yield "with a word of the lexicon", (texts := texts.filter(listed))
    if sieve.most_toxic or sieve.toxicity != (None, None):
        texts = texts.with_columns(toxicity=_toxicity(session, texts))
    if sieve.toxicity != (None, None):
        yield (
            "in the band of toxicity",
            (texts := texts.filter(_within(pl.col("toxicity"), sieve.toxicity))),
        )
    if sieve.judge:
        verdicts = ask(session, sieve.judge, "detoxifiable", texts.select("source"))
        yield "that the judge finds detoxifiable", (texts := texts.filter(verdicts >= 0.5))
    if sieve.most_toxic:
        place = pl.col("toxicity").rank("ordinal", descending=True).over("lang")
        yield "the most toxic", texts.filter(place <= sieve.most_toxic)


def _within(value: pl.Expr, ends: Range) -> pl.Expr:
    low, high = ends
    return value.is_between(low or 0, float("inf") if high is None else high)


def _toxicity(session: Session, texts: pl.DataFrame) -> pl.Series:
    probe = session.probe("toxicity")
    session.findings += language_warnings([probe], session.languages(texts))
    alone = texts.with_columns(output="source", reference=pl.lit(None, pl.String))
    return session.probed({"toxicity": probe}, alone)["toxicity_source"]
