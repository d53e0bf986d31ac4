"""Put one of the questions about a corpus to a judge."""

import polars as pl

from detoxeval.api.session import Session
from detoxeval.assessments.judge.models import judge_model
from detoxeval.assessments.judge.verdicts import look_up
from detoxeval.core.errors import ConfigError, suggest
from detoxeval.core.findings import Finding, count
from detoxeval.protocols.judge.questions import CORPUS_QUESTIONS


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
