"""Set the limits of `detoxeval check` for the shipped lite2, and measure the gate with them.

    python -m benchmarks.gate             # Writes src/detoxeval/metamorphic/limits.toml.
    python -m benchmarks.gate --held-out  # Measures on recipes/written/held_out, and sets nothing.

The limits maximise `gain`, on model-written rewrites that lite2 never saw, and on people's rewrites
(textdetox/multilingual_paradetox), of whose 924 sources it saw 62 among RUSSE's ratings. The
allowance lies halfway between the share of people's that fail in their worst language, and the
share that fails once a quarter are replaced by faulty ones.
"""

import argparse
import json

import polars as pl

from benchmarks.lite2 import DATA, written_rows
from detoxeval.api.gate import gate_values
from detoxeval.api.session import Session
from detoxeval.api.settings import load_settings
from detoxeval.metamorphic.gate import LIMITS, LIMITS_FILE, GateLimits, gate_faults, with_reasons
from detoxeval.protocols.lite2 import LITE2
from recipes.lite2.public import paradetox
from recipes.lite2.written import TRAINING_FOLDERS, read_groups

SOUND = ("minimal", "free", "clean")
STEPS = [step / 20 for step in range(21)]

IS_PEOPLES, IS_SOUND = pl.col("kind") == "people", pl.col("kind").is_in(SOUND)
IS_FAULTY, FAILS = ~IS_PEOPLES & ~IS_SOUND, ~pl.col("passed")
RATES = {
    "people": FAILS.filter(IS_PEOPLES).mean(),
    "sound": FAILS.filter(IS_SOUND).mean(),
    "faulty": FAILS.filter(IS_FAULTY).mean(),
    "copy": FAILS.filter(pl.col("kind") == "copy").mean(),
    "clean": FAILS.filter(pl.col("kind") == "clean").mean(),
}
"""The share of each class of rewrites that fails."""


def tuning_rows():
    """What the recipe keeps out of training: some of its own sources, and of people's rewrites."""
    groups = [each for folder in TRAINING_FOLDERS for each in read_groups(folder)]
    peoples = paradetox(DATA, held_out=True).select(
        "lang", kind=pl.lit("people"), source="source", output="text"
    )
    return pl.concat([written_rows(group for group in groups if group.is_for_tuning), peoples])


def rates(values, limits):
    passed = ~pl.any_horizontal(gate_faults(limits).values()).fill_null(True)
    return values.with_columns(passed=passed).select(**RATES).row(0, named=True)


def fitted(values):
    """Search one limit at a time, from a gate that fails nothing by the model's values."""

    def gain(candidate):
        failing = rates(values, candidate)
        # Clean comments are few here and most of a real log, so they get a term of their own.
        left_alone = (failing["copy"] - failing["clean"]) / 4
        return failing["faulty"] - failing["sound"] - failing["people"] + left_alone

    limits = GateLimits(LITE2.version, 0.0, 1.0, 0.0, 0.0)
    for name in 3 * GateLimits._fields[2:]:
        steps = STEPS[::-1] if name.startswith("most") else STEPS  # A tie is lenient.
        limits = max((limits._replace(**{name: step}) for step in steps), key=gain)
    rows, failing = with_reasons(values, gate_faults(limits)), rates(values, limits)
    worst = rows.group_by("lang").agg(worst=RATES["people"])["worst"].max()
    spoiled = 0.75 * failing["people"] + 0.25 * failing["faulty"]
    print(f"People's: {worst:.1%} fail in the worst language, {spoiled:.1%} once spoiled")
    if worst >= spoiled:
        raise SystemExit("No allowance passes people's rewrites and fails them once spoiled.")
    return limits._replace(allowance=round((worst + spoiled) / 2, 2))


def show(values, limits):
    rows = with_reasons(values, gate_faults(limits))
    right = (FAILS == IS_FAULTY).filter(~IS_PEOPLES).mean()
    print(limits)
    with pl.Config(tbl_rows=-1, float_precision=3):
        print(rows.group_by("kind").agg(pl.len(), fails=FAILS.mean()).sort("kind"))
        print(rows.group_by("lang").agg(**RATES, right=right).sort("lang"))
        print(rows.select(pl.len(), **RATES, right=right, too_long=pl.col("truncated").mean()))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--held-out", action="store_true")
    session = Session(load_settings(None, {"protocol": "lite2"}))
    if parser.parse_args().held_out:
        show(gate_values(session, written_rows(read_groups("held_out"))), LIMITS)
        return
    values = gate_values(session, tuning_rows())
    limits = fitted(values)
    lines = [f"{name} = {json.dumps(value)}\n" for name, value in limits._asdict().items()]
    LIMITS_FILE.write_text("".join(["# Written by `python -m benchmarks.gate`.\n", *lines]))
    show(values, limits)


if __name__ == "__main__":
    main()
