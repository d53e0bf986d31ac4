"""TIRA's evaluator: JSON Lines of `id` and `text` in, and prototext out."""

from pathlib import Path

from detoxeval.analysis.leaderboard import SCORES, mean
from detoxeval.api.engine import Engine

_FLUENCY = {"pan2024": "CHRF", "lite": "FL"}


def evaluate_run(engine: Engine, given: Path, golden: Path | None, prediction: Path) -> str:
    """The means over all rows, under the keys of the 2024 evaluator."""
    rows, (run,) = engine.read(str(given), [str(golden)] if golden else None, [prediction])
    engine.findings += run.findings
    (segments,) = engine.segments(rows, [("run", run.outputs)])
    keys = ("STA", "SIM", _FLUENCY.get(engine.protocol.name, "XCOMET"), "J")
    return "".join(
        f'measure{{\n  key: "{key}"\n  value: "{mean(segments[score].to_list())}"\n}}\n'
        for key, score in zip(keys, SCORES, strict=True)
    )
