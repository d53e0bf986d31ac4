"""The light jobs between the plan and the partitions. Each writes to the path that it is given."""

import io
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from detoxeval.campaign.partitions import Partition, Partitions
from detoxeval.campaign.plan import BoardPlan, Plan
from detoxeval.core.files import write_bytes, write_json
from detoxeval.scoring.bound_protocol import TEXTS
from detoxeval.scoring.measuring import score_metric
from detoxeval.workspace import layout
from detoxeval.workspace.folder import Snapshots

# Bounds the embeddings in memory, however many teams there are.
_ROWS_AT_ONCE = 20_000


def fetch(plan: Plan, model: str, output: Path) -> None:
    """Download a model, and write the folder of each of its parts."""
    folders = plan.workloads[model].model.fetch(plan.root / layout.VERIFIED)
    write_json(output, {part: str(folder) for part, folder in folders.items()})


def measure(planned: BoardPlan, name: str, folder: Path) -> None:
    """Write the values that the formulas read, in a file for each stale team and language."""
    for rows in _stale_rows(planned, name):
        measured = planned.board.scoring.measure(name, rows)
        for (team, lang), lines in measured.drop(*TEXTS, "references", strict=False).group_by(
            "team", "lang"
        ):
            lines.drop("team").write_ipc(data := io.BytesIO())
            write_bytes(_measured_path(folder, team, lang), data.getvalue())


def score(planned: BoardPlan, partition: Partition, measured: Path | None) -> None:
    """Write a partition from the folder that `measure` wrote.

    There is none if Snakemake, by rules of its own, remakes a partition that is not stale.
    """
    board, metric = planned.board, planned.board.protocol.metrics[partition.metric]
    if measured:
        lines = pl.read_ipc(_measured_path(measured, partition.team, partition.lang).read_bytes())
    else:
        ((_, rows),) = board.phase.answers(
            Snapshots(board.root), {partition.team: [partition.lang]}
        )
        lines = board.scoring.measure(metric.measure.name, rows)
    Partitions(board).write(partition, score_metric(metric, lines))


def _measured_path(folder: Path, team: str, lang: str) -> Path:
    # Arrow's own format takes half the time of Parquet, and these files end with the run.
    return folder / team / f"{lang}.arrow"


def _stale_rows(planned: BoardPlan, measure: str) -> Iterator[pl.DataFrame]:
    board, held = planned.board, list[pl.DataFrame]()
    for team, rows in board.phase.answers(Snapshots(board.root), planned.stale_slices(measure)):
        for part in rows.with_columns(team=pl.lit(team)).partition_by("lang"):
            held.append(part)
            if sum(frame.height for frame in held) >= _ROWS_AT_ONCE:
                yield pl.concat(held)
                held = []
    if held:
        yield pl.concat(held)
