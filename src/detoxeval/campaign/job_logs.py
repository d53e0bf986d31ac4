"""A job's log holds its error, so that this can be the last thing that a run prints."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from detoxeval.core.errors import DetoxevalError, StorageError
from detoxeval.core.files import write_bytes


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
