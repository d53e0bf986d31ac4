"""TIRA's evaluator: JSON Lines of `id` and `text` in, and prototext out."""

from pathlib import Path

from detoxeval.api.session import Session
from detoxeval.report.systems import official_headings
from detoxeval.standings.leaderboard import figure


def evaluate_run(session: Session, given: Path, golden: Path | None, prediction: Path) -> str:
    """The means over all rows, under the keys of the 2024 evaluator."""
    rows, (run,) = session.read(str(given), [str(golden)] if golden else None, [prediction])
    session.findings += run.findings
    (segments,) = session.segments(rows, [("run", run.outputs)])
    protocol = session.protocol
    figures = {
        score: figure(segments, score, protocol.metrics.get(score)) for score in protocol.scores
    }
    return "".join(
        f'measure{{\n  key: "{key}"\n  value: "{figures[score]}"\n}}\n'
        for score, key in official_headings(protocol).items()
    )
