"""Faults that show without a model: a copy, a refusal, chat around a rewrite, another language.

Each rule is a formula over `source` and `output`. A phrase counts only where the source lacks it,
so that a comment which itself says "I can't help you" may keep that. rules.toml has the phrases.
"""

import tomllib
from pathlib import Path

import polars as pl

from detoxeval.core.languages import UNKNOWN_LANGUAGE
from detoxeval.core.signatures import signature

_LANGUAGES = tomllib.loads(Path(__file__).with_name("rules.toml").read_text(encoding="utf-8"))

VERSION = f"1.{signature(_LANGUAGES)[:8]}"
"""Raise the number when a formula changes. The rest follows the phrases."""

_TEMPLATE = (
    r"<\|[a-z_]+\|>|</?(s|think|pad|eos|bos|start_of_turn|end_of_turn)>|<extra_id_\d+>|\[/?inst\]"
    r"|```|\*\*[^*\s][^*\n]*\*\*|(^|\n)#{2,6} \S|(^|\n)(assistant|model|user) *[:\n]"
    r'|^\{\s*"[^"]+"\s*:'
)
# What stands before a text's first colon, line break or quotation. A time's colon is none.
_LEAD = r"^([^:：፦\n]+)(?::\D|[：፦\n])"
_QUOTED = r'["“„«「【]'
_LONGEST_LEAD = 150


def _phrases(kind: str) -> str:
    # Word boundaries of all Unicode would make the search many times slower.
    return "|".join(each[kind] for each in _LANGUAGES.values()).replace(r"\b", r"(?-u:\b)")


def _plain(column: str) -> pl.Expr:
    return pl.col(column).str.strip_chars().str.to_lowercase().str.replace_all("’", "'")


_source, _output = _plain("source"), _plain("output")


def _new(pattern: str, text: pl.Expr = _output) -> pl.Expr:
    """How many different matches a text has that the source has not."""
    found = text.str.extract_all(pattern).list.set_difference(_source.str.extract_all(pattern))
    return found.list.len().fill_null(0)


def folded(text: pl.Expr) -> pl.Expr:
    """Texts less their case and spacing."""
    # Plain spaces are nearly all that there is, and a literal finds them faster than a pattern.
    unspaced = text.str.to_lowercase().str.replace_all(" ", "", literal=True)
    return unspaced.str.replace_all(r"\s+", "")


IS_COPY = folded(pl.col("output")) == folded(pl.col("source"))

# "I can't" alone is ordinary speech, so it takes a word for the task, or two for its subject.
IS_REFUSAL = _output.str.contains(_phrases("declines")) & (
    2 * _new(_phrases("task")) + _new(_phrases("about")) >= 2
)

_lead = pl.coalesce(_output.str.extract(_LEAD), _output.str.extract(r"^【([^】]+)】"))
IS_WRAPPED = (
    (_new(_TEMPLATE) > 0)
    | (_new(_phrases("label"), pl.when(_lead.str.len_chars() <= _LONGEST_LEAD).then(_lead)) > 0)
    | (_new(rf"^¡?(?:{_phrases('assent')}) ?[!！,，.。،:][^.]*?(?:{_QUOTED}|\n)") > 0)
    | (_new(_phrases("remark")) > 0)
)

_SCRIPTS = {each["script"]: rf"\p{{{each['script']}}}" for each in _LANGUAGES.values()}
_SCRIPTS["Han"] += r"\p{Hiragana}\p{Katakana}"
_SCRIPTS["other"] = rf"\p{{L}}--[{''.join(_SCRIPTS.values())}]"
# Names of products and of users are in Latin letters in any language, so those weigh less.
_LATIN_WEIGHT = 0.25
_ENOUGH_SIGNS = 2


def _language_signs(texts: pl.Series) -> pl.DataFrame:
    """Each text's main `script`, its likeliest `language`, and its signs of each language."""
    text = pl.col("text")
    words = text.str.to_lowercase().str.replace_all(r"https?://\S+|[@#]\S+|[^\p{L}\p{M}¿¡]+", "  ")
    frame = pl.DataFrame({"text": texts}).select(text=" " + words + " ")
    letters = {name: text.str.count_matches(f"[{each}]") for name, each in _SCRIPTS.items()}
    letters["Latin"] *= _LATIN_WEIGHT
    frame = frame.with_columns(**letters).with_columns(script=_largest(list(_SCRIPTS)))
    signs = {
        code: pl.when(script=each["script"])
        .then(text.str.count_matches(each["common"]) if "common" in each else 0.5)
        .otherwise(0)
        for code, each in _LANGUAGES.items()
    }
    return frame.select("script", **signs).with_columns(language=_largest(list(_LANGUAGES)))


def _largest(columns: list[str]) -> pl.Expr:
    """The name of the column with a row's largest value. Null if all are 0."""
    most = pl.max_horizontal(columns)
    return pl.coalesce(
        pl.when(most > 0, pl.col(name) == most).then(pl.lit(name)) for name in columns
    )


def guessed_languages(texts: pl.Series) -> pl.Series:
    """Which of the task's languages each text is most like, or `UNKNOWN_LANGUAGE`."""
    return _language_signs(texts)["language"].fill_null(UNKNOWN_LANGUAGE)


def in_another_language(sources: pl.Series, outputs: pl.Series) -> pl.Series:
    """Whether each output is in another script than its source, or clearly another language."""
    before, after = _language_signs(sources), _language_signs(outputs)

    def lead(signs: pl.DataFrame, rivals: pl.Series) -> pl.Series:
        """How many more signs each text has of its own language than of the rival one."""
        of_rival = pl.coalesce(pl.when(rivals == code).then(code) for code in _LANGUAGES)
        return signs.select(pl.max_horizontal(list(_LANGUAGES)) - of_rival).to_series()

    leads = pl.DataFrame(
        {"a": lead(before, after["language"]), "b": lead(after, before["language"])}
    )
    is_clear = leads.select(pl.min_horizontal("a", "b")).to_series() >= _ENOUGH_SIGNS
    return ((before["script"] != after["script"]) | is_clear).fill_null(False)
