"""Keep a campaign to one run at a time, and its results to what the config asks for."""

import errno
import fcntl
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from detoxeval.campaign.assessments import DRAWINGS
from detoxeval.campaign.partitions import stored_partitions
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import lies_in, write_bytes, writing
from detoxeval.workspace import layout, records
from detoxeval.workspace.records import OwnedFiles, Warn


def claim_campaign(root: Path, warn: Warn, lock: Path = layout.RUNNING) -> IO[bytes]:
    """A lock, held while the returned file is open. Unlike Snakemake's, it ends with a kill."""
    # The snapshots hold references, whatever the project's own .gitignore may say.
    if not (root / layout.SCRATCH / ".gitignore").exists():
        write_bytes(root / layout.SCRATCH / ".gitignore", b"*\n")
    with writing(root / lock):
        (root / lock).parent.mkdir(parents=True, exist_ok=True)
        file = (root / lock).open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EACCES):
            file.close()
            raise DetoxevalError(
                f"Another run is already working on the campaign {root}. "
                "Wait for it to end, then run again."
            ) from None
        warn(f"This file system has no locks ({error.strerror}): start only one run at a time.")
    return file


def clear_scratch(*folders: Path) -> None:
    """Remove scratch files, as far as a job left over from a killed run lets us."""
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def retire(root: Path, prefix: str, inputs: Sequence[Path], warn: Warn) -> None:
    """Move a board's results aside. They are not deleted, since their inputs may be gone too."""
    results = root / layout.RESULTS
    folder = results / prefix
    paths = [path for path in stored_partitions(root, prefix) if not lies_in(path, inputs)]
    for record in (*(f"{name}/{layout.DRAWING_RECORD}" for name in DRAWINGS), layout.RUN_RECORD):
        paths += OwnedFiles(root, folder / record, inputs).paths()
    target = records.retire(root, paths, results) / prefix
    warn(
        f"The config no longer asks for the results in {folder}, or their protocol has a new "
        f"version. They were moved to {target}."
    )
