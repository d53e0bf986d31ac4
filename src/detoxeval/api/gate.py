"""Put one system's outputs through the gate, or through the paper's relations."""

from collections.abc import Mapping, Sequence

import polars as pl

from detoxeval.api.evaluation import Evaluation
from detoxeval.api.session import NO_REFERENCE, Session
from detoxeval.core.errors import DetoxevalError, Finding, suggest
from detoxeval.core.languages import UNKNOWN_LANGUAGE
from detoxeval.ingest.records import Record
from detoxeval.metamorphic import gate
from detoxeval.metamorphic.gate import LIMITS, RELATION_REASONS, Verdict
from detoxeval.metamorphic.relations import still_toxic, with_likely_errors
from detoxeval.models.kinds import LITE2_KIND
from detoxeval.protocols.rules import IS_COPY, guessed_languages

_ALWAYS_READ = 120  # Characters. No model's limit of tokens is lower.


def run_gate(
    evaluation: Evaluation,
    relation: str | None,
    allowance: str | None,
    ceiling: float | None,
    by: Sequence[str],
) -> Verdict:
    """The verdict on an evaluation's one system. `relation` asks for the paper's test instead."""
    session, (team,) = evaluation.session, evaluation.outputs
    rows, records = _with_languages(session, evaluation.rows), evaluation.records[team]
    usual = gate.RELATIONS_ALLOWANCE if relation else f"{100 * LIMITS.allowance:g}%"
    share = gate.allowed_share(usual if allowance is None else allowance, rows.height)
    fields = _fields(rows, records)
    if unknown := [name for name in by if name not in (*fields, "lang")]:
        hint = suggest(unknown[0], [*fields, "lang"])
        raise DetoxevalError(f"--by {unknown[0]}: the file has no such field. {hint}")
    if relation:
        segments, signature = session.apply_relations(rows, evaluation.outputs, ceiling)
        if ceiling is None:
            session.findings += still_toxic(segments)
        segments = _with_cut_sources(session, segments)
        segments = gate.with_reasons(segments, gate.relation_faults(relation)).drop("truncated")
    else:
        limits = LIMITS
        if ceiling is not None:
            limits = limits._replace(most_toxicity=ceiling)
        values = gate_values(
            session, rows.with_columns(team=pl.lit(team), output=evaluation.outputs[team])
        )
        segments = _as_relations(gate.with_reasons(values, gate.gate_faults(limits)))
        signature = f"{limits.signature}|lite2:{session.probes['toxicity'].signature}"
    segments, columns = _with_fields(_with_places(segments, rows["id"], records), fields)
    split_by = {name: columns.get(name, name) for name in by}
    return Verdict(segments, share, signature, relation, split_by)


def gate_values(session: Session, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows of `lang`, `source` and `output`, with all that `gate_faults` reads."""
    session.findings += session.protocol.untrained(session.languages(rows))
    probes = {
        role: probe.model_copy(update={"in_pairs": True}) for role, probe in session.probes.items()
    }
    return gate.with_rules(session.probed(probes, rows.with_columns(NO_REFERENCE)))


def _with_cut_sources(session: Session, rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` in which `truncated` is also true where a model did not read all of the source.

    The paper's models report only a cut output, so they are shown each long source as one.
    """
    is_open = (pl.col("status") == "ok") & ~pl.col("truncated") & ~IS_COPY
    long = rows.filter(is_open, pl.col("source").str.len_chars() > _ALWAYS_READ)
    probes = {role: probe for role, probe in session.probes.items() if probe.kind != LITE2_KIND}
    if long.is_empty() or not probes:
        return rows
    asked = long.select("source", NO_REFERENCE, output="source").unique()
    cut = session.probed(probes, asked).filter("truncated")["source"]
    return rows.with_columns(
        pl.col("truncated") | (is_open & pl.col("source").is_in(cut.implode()))
    )


def _as_relations(rows: pl.DataFrame) -> pl.DataFrame:
    """The gate's rows with the relations' columns, which here say what the gate decided."""
    decided = {
        name: pl.col("reasons").list.contains(reason) | (pl.col("status") != "ok")
        for name, reason in RELATION_REASONS.items()
    }
    marked = rows.with_columns(**decided, joint=~pl.col("passed"))
    further = rows.select("passed", "reasons")
    return with_likely_errors(marked).hstack(further)


def _with_languages(session: Session, rows: pl.DataFrame) -> pl.DataFrame:
    """`rows` with a guess for each that names no language, since the allowance holds in each."""
    is_unknown = rows["lang"] == UNKNOWN_LANGUAGE
    if not is_unknown.any():
        return rows
    message = (
        f"The language of {is_unknown.sum():,} of {rows.height:,} rows is guessed from the source."
    )
    session.findings.append(Finding("note", "no_language", message))
    guessed = pl.when(is_unknown).then(guessed_languages(rows["source"]))
    return rows.with_columns(lang=guessed.otherwise("lang"))


def _with_places(rows: pl.DataFrame, ids: pl.Series, records: Mapping[int, Record]) -> pl.DataFrame:
    """`rows` with their `line` in the file, and the test set's `id` or else the file's."""
    answers = [records.get(row) for row in rows["row"]]
    own_ids = pl.Series([each and each.id for each in answers], dtype=pl.String)
    lines = pl.Series([each and each.line for each in answers], dtype=pl.Int64)
    return rows.with_columns(id=ids.fill_null(own_ids), line=lines)


def _with_fields(
    rows: pl.DataFrame, fields: Mapping[str, pl.Series]
) -> tuple[pl.DataFrame, dict[str, str]]:
    """`rows` with the fields, and each field's column. A name that is taken gets `log_`."""
    columns = {}
    for field, cells in fields.items():
        name = field
        while name in rows and not rows[name].equals(cells):
            name = f"log_{name}"
        rows, columns[field] = rows.with_columns(cells.alias(name)), name
    return rows, columns


def _fields(rows: pl.DataFrame, records: Mapping[int, Record]) -> dict[str, pl.Series]:
    """The file's other fields by name, each with a text or a null for every row."""
    by_row = [(records[row].fields if row in records else None) or {} for row in rows["row"]]
    names = dict.fromkeys(name for fields in by_row for name in fields)
    return {
        name: pl.Series([fields.get(name) or None for fields in by_row], dtype=pl.String)
        for name in names
    }
