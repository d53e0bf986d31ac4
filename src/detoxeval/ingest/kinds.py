"""The kinds of table that are read, each with the roles of its columns and their usual names."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

SOURCE, TEXT, LANG, ID = "toxic_sentence", "neutral_sentence", "lang", "id"
"""The roles, under the task's own names. `TEXT` is a reference or an output, by the kind."""


@dataclass(frozen=True, eq=False)
class TableKind:
    usual_names: Mapping[str, str]
    """By role, the headings that are recognised, separated by spaces."""
    needed: tuple[str, ...]
    text_key: str = "output"
    """The key under `columns` that names `TEXT` in this kind of table, and not in the others."""
    extras: tuple[str, ...] = ()
    """Further roles, whose cells follow the text in a record."""
    line_role: str | None = None
    """What each line of a file without a header is. None if a header is needed."""
    holds_sentences: bool = True
    """Whether short labels in the column of a source or a text show that it is the wrong one."""


_SOURCES = (
    "toxic_sentence toxic_text toxic_comment source sources source_text source_sentence src input "
    "original original_text"
)
_NEUTRAL = "neutral_sentence neutral_text neutral_comment neutral"
_OUTPUTS = (
    "output outputs output_text detoxified detoxified_text detoxified_sentence detox detox_text "
    "prediction predictions predicted pred rewritten rewrite hypothesis generated generated_text"
)
REFERENCE_NAMES = "reference references ref target gold"
_KEYS = {SOURCE: f"{_SOURCES} toxic", LANG: "lang language lang_code language_code", ID: "id"}
QUESTIONS = ("toxic_pairwise_score", "content_score", "fluency_score")
"""What a table of labels asks about an output."""


def _with_extras(
    names: Mapping[str, str], needed: tuple[str, ...], extras: tuple[str, ...]
) -> TableKind:
    return TableKind({**names, **{role: role for role in extras}}, needed, extras=extras)


TEST_SET = TableKind(
    _KEYS | {TEXT: f"{_NEUTRAL} {REFERENCE_NAMES}"}, (SOURCE,), "reference", line_role=SOURCE
)
REFERENCES = TableKind(TEST_SET.usual_names, (TEXT,), "reference", line_role=TEXT)
SUBMISSION = TableKind(_KEYS | {TEXT: f"{_NEUTRAL} {_OUTPUTS}"}, (TEXT,), line_role=TEXT)
LABELS = _with_extras(
    SUBMISSION.usual_names,
    (TEXT, SOURCE, "team"),
    ("team", *QUESTIONS, "toxic_fluency", "neutral_fluency", "annotator"),
)
CORPUS = TableKind(
    # In a corpus, a column 'toxic' is a label.
    _KEYS | {SOURCE: f"{_SOURCES} text sentence comment comment_text word"},
    (SOURCE,),
    line_role=SOURCE,
)
LEXICON = replace(CORPUS, holds_sentences=False)
LABELLED_TEXTS = TableKind(_KEYS | {SOURCE: "", TEXT: ""}, (SOURCE, TEXT), holds_sentences=False)
"""A classifier's training data, whose two columns are always named."""


def scores_kind(scores: tuple[str, ...]) -> TableKind:
    """Another tool's `scores` of teams' outputs."""
    return _with_extras(_KEYS, (SOURCE, "team"), ("team", *scores))
