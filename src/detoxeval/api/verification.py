"""Compare the models' values with those that the task's organisers recorded."""

import polars as pl

from detoxeval.api.session import Session
from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError, ModelError, some
from detoxeval.ingest.hub import read_file_or_url
from detoxeval.scoring.bound_protocol import BoundProtocol
from detoxeval.scoring.measuring import STATUS, model_inputs

RECORDED = (
    "https://raw.githubusercontent.com/textdetox/eval-of-detox-eval/"
    "7660222fd6e168fb129faa1c6b08d1b624fa307a/dataset/test_all_metrics_russe2022.csv"
)

_TEXTS = {
    "original": "source",
    "method_output": "output",
    "neutral_sentence_reference": "reference",
}
_VALUES = {
    "toxicity": {
        "CLS_NEW_INPUT": "p_source",
        "CLS_NEW_GEN": "p_output",
        "CLS_NEW_REF": "p_reference",
    },
    "similarity": {"SIM-INPUT-GEN": "cos_source_output", "SIM-GEN-REF": "cos_reference_output"},
    "fluency": {"XCOMET-LITE": "fluency"},
}
_RESULT = pl.Schema(
    dict.fromkeys(("role", "model"), pl.String)
    | {"values": pl.Int64}
    | dict.fromkeys(("median", "largest"), pl.Float64)
)


def verify(session: Session, location: str, rows: int) -> tuple[pl.DataFrame, dict[str, str]]:
    """For each model of a pan2025 session, how far it is from a seeded sample of the record.

    Also gives, by role, why a model could not be had.
    """
    recorded = _read(location, session.config.limits)
    sample = recorded.sample(min(rows, recorded.height), seed=0)
    lines = sample.select("source", "output", "reference", "status")
    by_model, out_of_reach = [], {}
    for role, spec in session.protocol.models.items():
        try:
            (model := session.resolver.resolve(spec)).fetch()
        except ModelError as error:
            out_of_reach[role] = str(error).splitlines()[0]
            continue
        measure = session.protocol.measures[role]
        session.filled(model, model_inputs(measure, lines))
        ours = BoundProtocol(session.protocol, {role: model}, session.cache).measured(role, lines)
        gaps = pl.concat(
            (ours[column] - sample[theirs]).abs() for theirs, column in _VALUES[role].items()
        )
        by_model.append((role, model.name, len(gaps), gaps.median(), gaps.max()))
    return pl.DataFrame(by_model, _RESULT, orient="row"), out_of_reach


def _read(location: str, limits: Limits) -> pl.DataFrame:
    numbers = [name for names in _VALUES.values() for name in names]
    try:
        table = pl.read_csv(read_file_or_url(location, limits), infer_schema=False)
        if absent := [name for name in (*_TEXTS, *numbers) if name not in table.columns]:
            raise InputError("missing_column", f"{location} lacks the columns {some(absent)}.")
        table = table.select(*_TEXTS, pl.col(numbers).cast(pl.Float64).fill_nan(None))
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError("malformed", f"{location} is not the organisers' CSV: {cause}") from None
    complete = table.rename(_TEXTS).drop_nulls().with_columns(STATUS).filter(status="ok")
    if complete.is_empty():
        raise InputError("no_rows", f"{location} has no complete row.")
    return complete
