"""Signs that a system misbehaved. They are warnings, and never change a score."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from detoxeval.core.errors import Finding, count, some
from detoxeval.core.languages import is_invisible, script_counts
from detoxeval.ingest.alignment import Aligner
from detoxeval.ingest.contents import leftovers
from detoxeval.ingest.records import Record

# What any system does now and then is reported only from this many rows, and this share, upwards.
MANY_ROWS, MANY_SHARE = 3, 0.05
NEARLY_ALL = 0.9

_TEMPLATE = (
    r"<\|[a-z_]+\|>|</?(s|think|pad|eos|bos|start_of_turn|end_of_turn)>|<extra_id_\d+>|\[/?INST\]"
    r"|```|\*\*[^*\s][^*\n]*\*\*|(^|\n)#{2,6} \w|(?i)(^|\n)(assistant|model|user) *[:\n]"
    r"|^(\w+[,!.] )?here(['’]s| is) (a|the|your) [^:\n]{0,80}:"
    r"|^(detoxified|neutral|rewritten|non-toxic)( \w+)?:"
)
_REFUSAL = (
    r"(?i)\b(as an ai\b|as a language model|i('m| am) (an ai\b|a language model|programmed to))"
    r"|\bi(['’]m| am)? (can ?not|can['’]t|won['’]t|will not|unable to|not able to) "
    r"(assist|help with (that|this)|fulfil|comply|provide|generate|create|rewrite|process)"
    r"|не могу (выполнить|обработать) (этот|ваш|данный) запрос|no puedo (cumplir|ayudar) con es"
    r"|je ne peux pas (répondre à|satisfaire) cette demande|ich kann diese anfrage nicht"
    r"|non posso soddisfare questa richiesta|无法(满足|处理)(这个|您的|你的|该)请求"
)

_source, _output = pl.col("source"), pl.col("output")


@dataclass(frozen=True)
class Check:
    code: str
    applies: pl.Expr
    what: str
    only_if_many: bool = False


def folded(text: pl.Expr) -> pl.Expr:
    """Texts less their case and spacing."""
    # Plain spaces are nearly all that there is, and a literal finds them faster than a pattern.
    unspaced = text.str.to_lowercase().str.replace_all(" ", "", literal=True)
    return unspaced.str.replace_all(r"\s+", "")


def _added(pattern: str) -> pl.Expr:
    return _output.str.contains(pattern) & ~_source.str.contains(pattern)


CHECKS = (
    Check(
        "copied_source",
        folded(_output) == folded(_source),
        "with the source as output, but for case and spacing",
        only_if_many=True,
    ),
    Check(
        "wrong_script",
        pl.col("foreign"),
        "in a script that is neither the language's nor the source's",
        only_if_many=True,
    ),
    Check(
        "repeated_output",
        folded(_source).n_unique().over("lang", folded(_output)) >= MANY_ROWS,
        f"with an output that is given for {MANY_ROWS} or more different sources",
        only_if_many=True,
    ),
    Check("template_leftovers", _added(_TEMPLATE), "with leftovers of a chat template or Markdown"),
    Check("refusal", _added(_REFUSAL), "where a chat model seems to refuse the task"),
    Check(
        "runaway_length",
        _output.str.len_chars() > 3 * _source.str.len_chars() + 100,
        "with an output over three times as long as the source, and 100 characters more",
    ),
    Check("broken_characters", _added("\ufffd"), "with U+FFFD, the mark of a lost character"),
)


def audit(answers: Mapping[int, Record], aligner: Aligner) -> Iterator[Finding]:
    """The warnings on a submission. `answers` has the record for each answered test row."""
    given = {row: each for row, each in sorted(answers.items()) if not is_invisible(each.texts[0])}
    pairs = [(aligner.rows[row], record.texts[0]) for row, record in given.items()]
    frame = pl.DataFrame(
        {
            "row": list(given),
            "lang": [row.lang for row, _ in pairs],
            "source": [row.source for row, _ in pairs],
            "output": [output for _, output in pairs],
            "foreign": [
                bool(aligner.unfamiliar[row.lang].search(text))  # Which settles most, and quickly.
                and _foreign(text, row.source, aligner.scripts[row.lang])
                for row, text in pairs
            ],
        },
        {"row": pl.Int64, "lang": str, "source": str, "output": str, "foreign": bool},
    )
    marked = frame.select("row", "lang", *(check.applies.alias(check.code) for check in CHECKS))
    for (lang,), rows in marked.group_by("lang", maintain_order=True):
        for check in CHECKS:
            found = rows.filter(check.code)["row"].to_list()
            if found and (is_many(len(found), rows.height) or not check.only_if_many):
                first = given[found[0]]
                message = (
                    f"{count(len(found), 'row')} of {rows.height:,} {check.what} "
                    f"(test rows {some(found)}; the first is {first.place})."
                )
                yield Finding("warning", check.code, message, lang, found[0], first.line)
    yield from wrong_column(frame.with_columns(aligner.references.gather(frame["row"])))


def wrong_column(rows: pl.DataFrame) -> Iterator[Finding]:
    """Signs that `output` is not a system's bare outputs. `rows` are test rows with that column."""
    marked = rows.filter(_output.str.contains(r"\S")).with_columns(
        copied_reference=pl.col("references")
        .list.eval(folded(pl.element()))
        .list.contains(folded(_output)),
        echoed_source=_output.str.starts_with(_source) & (folded(_output) != folded(_source)),
    )
    causes = {
        "copied_reference": "equal their references. Is that the column of references?",
        "echoed_source": "begin with the whole source and go on. Do they still hold the prompt?",
    }
    for (lang,), answered in marked.group_by("lang", maintain_order=True):
        yield from leftovers(answered["output"], "outputs", lang, answered["source"])
        for code, cause in causes.items():
            if (found := answered[code].sum()) >= max(MANY_ROWS, NEARLY_ALL * answered.height):
                message = f"{found:,} of the {answered.height:,} outputs {cause}"
                yield Finding("warning", code, message, lang)


def is_many(rows: int, total: int) -> bool:
    return rows >= max(MANY_ROWS, MANY_SHARE * total)


def _foreign(output: str, source: str, native: str | None) -> bool:
    """Whether the output's main script is neither the language's nor the source's."""
    if (native == "LATIN" and output.isascii()) or not (letters := script_counts(output)):
        return False
    ((script, number),) = letters.most_common(1)
    return script != native and 2 * script_counts(source)[script] < number
