"""What a platform runs for one submission: CodaLab's and Codabench's program, and TIRA's."""

import html
import json
from collections.abc import Sequence
from pathlib import Path

from detoxeval.api.evaluation import Evaluation, SystemScores, evaluate
from detoxeval.api.session import Session
from detoxeval.core.errors import FROM_REFERENCES
from detoxeval.core.files import begins_with, require_replaceable, write_bytes
from detoxeval.report.terminal import official_headings
from detoxeval.report.text import visible
from detoxeval.standings.leaderboard import Groups, figure, groups_present, title_of

_START = '<!doctype html><meta charset="utf-8"><title>Detailed results</title>'


def score_keys(groups: Groups, languages: list[str]) -> list[str]:
    """The keys of a submission's scores: each average that has a language, then each language.

    They are the leaderboard's columns too, since a platform drops any other key without a word.
    """
    averages = [name for name, codes in groups_present(groups, languages).items() if codes]
    return [*averages, *languages]


def run_tira_evaluator(session: Session, given: Path, golden: Path | None, prediction: Path) -> str:
    """The means over all rows as prototext, under the keys of the 2024 evaluator."""
    references = [str(golden)] if golden else None
    evaluation = evaluate(session, [prediction], str(given), references, names=["run"])
    measures = []
    for score, key in official_headings(session.protocol).items():
        value = figure(evaluation.segments, score, session.protocol.metrics.get(score))
        measures.append(f'measure{{\n  key: "{key}"\n  value: "{value}"\n}}\n')
    session.findings += evaluation.findings_of("run")
    return "".join(measures)


def run_scoring_program(session: Session, given: Path, output: Path) -> None:
    """Score the submission in `given/res` on the test set in `given/ref`, into `output`.

    Both platforms' files of scores are written, and each ignores the other's.
    """
    details = output / "detailed_results.html"
    for path in (details, output / "scores.txt", output / "scores.json"):
        # The page is written first, and stands for all three.
        require_replaceable(path, lambda _: begins_with(details, _START))
    evaluation = evaluate(session, [given / "res"], str(given / "ref"), names=["res"])
    system = evaluation.scores_of("res")
    means = system.averages | dict(system.summary.select("lang", "j").rows())
    keys = score_keys(session.config.language_groups, system.summary["lang"].to_list())
    scores = {key: means.get(key) or 0.0 for key in keys}
    lines = "".join(f"{key}: {value:.10f}\n" for key, value in scores.items())
    write_bytes(details, _details(evaluation, system, scores).encode())
    write_bytes(output / "scores.txt", lines.encode())
    write_bytes(output / "scores.json", json.dumps(scores).encode())


def _details(evaluation: Evaluation, system: SystemScores, scores: dict[str, float]) -> str:
    """The HTML page of a submission's detailed results.

    It has no scripts, which a platform may strip, and nothing of the test set or its references.
    """
    groups = evaluation.session.config.language_groups
    summary = system.summary.drop("team")
    languages = summary["lang"].to_list()
    averages = [[title_of(key, groups, languages), scores[key]] for key in scores if key in groups]
    findings = [
        [finding.severity, finding.lang or "", visible(finding.message)]
        for finding in evaluation.findings_of(system.team)
        if finding.code not in FROM_REFERENCES
    ]
    parts = [
        _START,
        "<style>body{font:15px sans-serif}th,td{padding:.2em .6em;text-align:left}"
        "table{margin:1em 0;border-collapse:collapse}tr{border-bottom:1px solid #ccc}</style>",
        f"<h1>Protocol {html.escape(evaluation.origin.label)}</h1>",
        _table(["Average", "J"], averages),
        _table(
            ["Language", "Rows", "Empty", "Missing", *evaluation.origin.headings.values()],
            summary.rows(),
        ),
        _table(["Severity", "Language", "Finding"], findings),
        f"<p>Signature: <code>{html.escape(evaluation.origin.signature)}</code></p>",
    ]
    return "\n".join(parts)


def _table(headings: list[str], rows: Sequence[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        return f"<td>{value:.4f}" if isinstance(value, float) else f"<td>{html.escape(str(value))}"

    body = "".join(f"<tr>{''.join(map(cell, row))}" for row in rows)
    return f"<table><tr><th>{'<th>'.join(headings)}{body}</table>" if rows else ""
