"""Make a test set from a raw corpus, and audit a corpus's references."""

import html
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from detoxeval.api.session import Session
from detoxeval.core.errors import ConfigError, Finding, InputError, count, suggest
from detoxeval.core.languages import words_of
from detoxeval.ingest.headers import CORPUS
from detoxeval.ingest.reader import Reader, read_lexicon
from detoxeval.ingest.testsets import read_corpus
from detoxeval.judge.models import judge_model
from detoxeval.judge.questions import CORPUS_QUESTIONS
from detoxeval.judge.verdicts import look_up
from detoxeval.metamorphic.probes import language_warnings
from detoxeval.metamorphic.relations import COUNTED
from detoxeval.models.lite2 import LONGEST_TEXT
from detoxeval.protocols.rules import folded


def require_judge(session: Session, name: str | None) -> None:
    """Refuse a judge's name that the config lacks."""
    judges = session.config.judges
    if name and name not in judges:
        hint = suggest(name, judges) if judges else "Give a --config that has `judges`."
        raise ConfigError(f"There is no judge '{name}'. {hint}")


def ask(session: Session, name: str, about: str, texts: pl.DataFrame) -> pl.Series:
    """An answer's score for each row of `texts`, or null where the judge gave none."""
    judge, question = session.config.judges[name], CORPUS_QUESTIONS[about]
    model = judge_model(name, session.config, question, session.resolver)
    fitting = [row for row in texts.rows() if max(map(len, row)) <= judge.text_characters]
    score_of = {}
    if fitting:
        verdicts = look_up(judge, question, session.filled(model, fitting), fitting)
        score_of = dict(zip(fitting, verdicts.scores.tolist(), strict=True))
    scores = pl.Series(about, list(map(score_of.get, texts.rows())), pl.Float64).fill_nan(None)
    if absent := scores.null_count():
        message = f"The judge {name} gave no verdict on {about} for {count(absent, 'text')}."
        session.findings.append(Finding("warning", "no_verdict", message))
    return scores


# In this order: what is kept of a link must be taken out before the link goes.
_STEPS = [
    (re.compile(pattern, re.MULTILINE), kept)
    for pattern, kept in (
        (r"<!--[^>]*-->|</?[A-Za-z][A-Za-z0-9]*(\s+[\w-]+=[^<>]*)?\s*/?>", " "),
        (r"(NEWLINE|TAB)_TOKEN", " "),
        (r"\{\{[^{}]*\}\}", " "),
        (r"\[\[(?:[^\[\]|]*\|)?([^\[\]|]*)\]\]", r"\1"),
        (r"!?\[([^\[\]]*)\]\([^()\s]*\)", r"\1"),
        (r"\[https?://[^\s\]]+ ?([^\[\]]*)\]", r"\1"),
        # Chinese has no space around a link or a handle, so these keep to ASCII.
        (r"(?i)(?<![a-z])(https?://|www\.)[!-~]+", " "),
        (r"(?ai)(?:^RT )?(?<![\w@*#$%!])@(?!ss)\w+:?", " "),
        (r"@[^\x00-\x7f，。！？：]{1,12}[ :：]", " "),
        (r"'{2,}|={2,}|`+|^\s*(?::+|>+|#{1,6} )", " "),
        # Asterisks inside a word hide its letters, and are part of the text.
        (r"(?<![\w*])(\*\*|__|~~)(?=\w)([^*\n]+?)(?<=\S)\1(?![\w*])", r"\2"),
    )
]
_LONGEST_ENTRY = 6  # Words.


def cleaned(text: str) -> str:
    """A text without markup, mentions and links, and with single spaces between its words."""
    text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)
    for pattern, kept in _STEPS:
        text = pattern.sub(kept, text)
    return " ".join(text.split())


def spelled(entry: str) -> str:
    """A lexicon's entry as `has_entry` looks it up: its words in lower case, a space apart."""
    return " ".join(words_of(entry.lower()))


def has_entry(lexicon: Collection[str], text: str) -> bool:
    """Whether a text holds an entry of `lexicon`, whose entries are as `spelled` gives them."""
    pieces = words_of(text.lower())
    bare = [piece.strip(".,;:!?¡¿\"'()«»“”…።،؟।") for piece in pieces]
    return any(
        " ".join(words[start : start + size]) in lexicon
        for words in (pieces, bare)
        for start in range(len(words))
        for size in range(1, _LONGEST_ENTRY + 1)
    )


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
    texts = texts.filter(source.str.contains(r"\p{L}"))
    yield "with words, once cleaned", texts
    texts = texts.filter(folded(source).is_first_distinct().over("lang"))
    yield "distinct", texts
    words = source.map_elements(lambda text: len(words_of(text)), pl.Int64)
    for unit, size, ends in (
        ("characters", source.str.len_chars(), sieve.characters),
        ("words", words, sieve.words),
    ):
        if ends != (None, None):
            texts = texts.filter(_within(size, ends))
            yield f"within the limits of {unit}", texts
    if sieve.lexicon:
        entries = read_lexicon(session.named.files(sieve.lexicon), session.config.limits)
        lexicon = set(map(spelled, entries)) - {""}
        texts = texts.filter(source.map_elements(lambda text: has_entry(lexicon, text), pl.Boolean))
        yield "with a word of the lexicon", texts
    if sieve.most_toxic or sieve.toxicity != (None, None):
        texts = texts.with_columns(toxicity=_toxicity(session, texts))
    if sieve.toxicity != (None, None):
        texts = texts.filter(_within(pl.col("toxicity"), sieve.toxicity))
        yield "in the band of toxicity", texts
    if sieve.judge:
        verdicts = ask(session, sieve.judge, "detoxifiable", texts.select("source"))
        texts = texts.filter(verdicts >= 0.5)
        yield "that the judge finds detoxifiable", texts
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
    rated = session.probed({"toxicity": probe}, alone)
    if rated.filter("truncated")["toxicity_source"].has_nulls():
        message = f"lite2 rates no text of over {LONGEST_TEXT:,} characters. Give --max-chars."
        raise InputError("truncated", message)
    return rated["toxicity_source"]


_MEANS = ("toxicity_rating", "content_rating", "writers_similarity", "writers_tfidf")


def audit(session: Session, rows: pl.DataFrame, judge: str | None) -> tuple[pl.DataFrame, str]:
    """A line for each reference, and the relations' signature. `writer` counts from 1.

    A writer after the first has the agreement with the first.
    """
    require_judge(session, judge)
    writers = rows.select(pl.col("references").list.len().max()).item()
    if not writers:
        raise InputError("no_rows", "The test set has no references to audit.")
    references = rows["references"].list
    written = {str(at + 1): references.get(at, null_on_oob=True) for at in range(writers)}
    lines, signature = session.apply_relations(rows, written)
    lines = lines.filter(status="ok").drop("status", "truncated").cast({"team": pl.Int64})
    lines = lines.rename({"team": "writer", "output": "reference"})
    if judge:
        lines = lines.with_columns(
            ask(session, judge, "toxicity_rating", lines.select("reference")),
            ask(session, judge, "content_rating", lines.select("source", "reference")),
        )
    if writers > 1:
        agreement = _agreement(session, lines)
        lines = lines.join(agreement, ["writer", "row"], "left", maintain_order="left")
    return lines, signature


def audit_summary(lines: pl.DataFrame, languages: list[str]) -> pl.DataFrame:
    """By language, the number of references, their violations and their mean ratings."""
    means = (pl.col(name).mean() for name in _MEANS if name in lines.columns)
    summary = lines.group_by("lang").agg(
        pl.len().alias("references"), pl.col(COUNTED).sum(), *means
    )
    return summary.sort(pl.col("lang").cast(pl.Enum(languages)))


def _agreement(session: Session, lines: pl.DataFrame) -> pl.DataFrame:
    """How like the first writer's reference each later writer's is, by a model and by TF-IDF."""
    first = lines.filter(writer=1).select("row", source="reference")
    others = lines.filter(pl.col("writer") > 1).select("writer", "row", "lang", output="reference")
    pairs = others.join(first, "row").with_columns(reference=pl.lit(None, pl.String))
    probe = session.probe("similarity")
    return pl.concat(
        in_language.select(
            "writer", "row", writers_similarity="similarity", writers_tfidf=_tfidf(in_language)
        )
        for _, in_language in session.probed({"similarity": probe}, pairs).group_by("lang")
    )


def _tfidf(pairs: pl.DataFrame) -> pl.Series:
    """The cosine over character 3- to 5-grams, weighted within one language."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    counter = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5))
    vectors = counter.fit_transform([*pairs["source"], *pairs["output"]])
    return pl.Series(np.ravel(vectors[: pairs.height].multiply(vectors[pairs.height :]).sum(1)))
