"""The inference job, as a process of its own: the only one of a run that imports torch.

It needs nothing of the campaign but its order, so its environment may lack what planning imports.
"""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from detoxeval.core.errors import DetoxevalError, StorageError
from detoxeval.core.files import check_format, write_bytes, write_json
from detoxeval.core.parquet import note_of, write_parquet
from detoxeval.core.process import claimed, collect_garbage_less, keep_freed_memory
from detoxeval.models.base import Input
from detoxeval.models.resolved import ResolvedModel
from detoxeval.scoring.inference import Demand, fill_cache


@contextlib.contextmanager
def logging_errors(log: Path) -> Iterator[None]:
    """Write a job's error to its log. A retry that succeeds takes it back."""
    try:
        yield
    except DetoxevalError as error:
        # On a full disk, the first error is the one to raise.
        with contextlib.suppress(StorageError):
            write_bytes(log, str(error).encode(errors="backslashreplace"))
        raise
    log.unlink(missing_ok=True)


def logged_errors(folder: Path) -> list[str]:
    return sorted({path.read_bytes().decode() for path in folder.rglob("*.log")} - {""})


FORMAT = 1


class InferenceOrder(BaseModel):
    """What an inference job is told. It is the footer of the table of the job's inputs."""

    model: ResolvedModel
    cache: Path
    device: str
    gpus: list[str]
    """Those of which the job must claim one. Empty on a cluster."""

    def write(self, path: Path, inputs: list[Input]) -> None:
        schema = {f"text_{position}": pl.String for position in range(len(inputs[0]))}
        frame = pl.DataFrame(inputs, schema, orient="row")
        write_parquet(path, frame, {"format": FORMAT, **self.model_dump(mode="json")})


def infer(order_path: Path, fetched: Path, tally_path: Path) -> None:
    """Fill the cache as an order says, with the model whose folders `fetched` names."""
    note = note_of(data := order_path.read_bytes())
    check_format(order_path, note.get("format"), FORMAT)
    order = InferenceOrder.model_validate(note)
    folders = {part: Path(folder) for part, folder in json.loads(fetched.read_bytes()).items()}
    demand = Demand(order.model, set(pl.read_parquet(data).rows()))
    with claimed(order.gpus, order_path.with_name("gpus")):
        tally, _ = fill_cache(demand, order.cache, lambda model: model.load(folders, order.device))
    write_json(tally_path, asdict(tally))


def main() -> None:
    collect_garbage_less()
    keep_freed_memory()
    order, fetched, tally, log = map(Path, sys.argv[1:])
    if json.loads(fetched.read_bytes()):  # All was fetched, and a compute node has no network.
        os.environ["HF_HUB_OFFLINE"] = "1"
    # A cluster announces the end with SIGTERM. Leaving by an exception flushes what is computed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with logging_errors(log):
            infer(order, fetched, tally)
    except DetoxevalError as error:
        sys.exit(f"\n{error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
