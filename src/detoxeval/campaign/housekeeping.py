"""Keep a campaign to one run at a time, and its results to what the config asks for."""

import errno
import fcntl
import shutil
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from detoxeval.assessments.base import Drawing
from detoxeval.assessments.registry import ASSESSMENTS
from detoxeval.campaign.partitions import Partitions
from detoxeval.campaign.plan import Plan
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.files import TEMPORARY_SUFFIX, writing
from detoxeval.workspace import layout, records
from detoxeval.workspace.board import Board

Warn = Callable[[str], None]


def claim_campaign(root: Path, warn: Warn, lock: Path = layout.RUNNING) -> IO[bytes]:
    """A lock, held while the returned file is open. Unlike Snakemake's, it ends with a kill."""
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


def retire(root: Path, prefix: str, warn: Warn) -> None:
    """Move a board's results aside. They are not deleted, since their inputs may be gone too."""
    folder, target = root / layout.RESULTS / prefix, _retired_now(root) / prefix
    listed = (Path(name).parts[0] for name in records.listed_files(folder))
    drawings = (kind.targets[0] for kind in ASSESSMENTS if issubclass(kind, Drawing))
    with writing(target):
        target.mkdir(parents=True)
        # The two lists go last, so that a move which is cut short is taken up again.
        for name in (*listed, *drawings, "scores", layout.RUN_RECORD, layout.JOURNAL):
            if (folder / name).exists():
                shutil.move(folder / name, target / name)
        _remove_empty_folders([folder / layout.RUN_RECORD], root / layout.RESULTS)
    warn(f"The config no longer asks for the results in {folder}. They were moved to {target}.")


def put_aside(root: Path, folder: Path, warn: Warn) -> None:
    """Move `folder`, which is given from the campaign's root, to `retired`."""
    target = _retired_now(root) / folder
    target.parent.mkdir(parents=True)
    shutil.move(root / folder, target)
    warn(f"What was in {folder} was moved to {target}.")


def prune(plan: Plan, board: Board, kept: Collection[str]) -> None:
    """Remove every file of ours from a board's folder but those `kept`. A user's own files stay."""
    folder = board.folder
    names = set(records.listed_files(folder))
    patterns = [f"**/.*{TEMPORARY_SUFFIX}"]
    patterns += [p for kind in ASSESSMENTS if not issubclass(kind, Drawing) for p in kind.patterns]
    for offer in (offer for offer in plan.offers if offer.prefix == board.prefix):
        assessment = offer.assessment
        if not isinstance(assessment, Drawing):
            names.update(offer.files)
        elif not assessment.is_current(board):
            names.update(offer.files)
            patterns += assessment.patterns
    paths = {folder / name for name in names} | Partitions(board).strays()
    paths.update(path for pattern in patterns for path in folder.glob(pattern))
    gone = [path for path in paths - {folder / name for name in kept} if not path.is_dir()]
    with writing(folder):
        for path in gone:
            path.unlink(missing_ok=True)
        _remove_empty_folders(gone, folder)


def _retired_now(root: Path) -> Path:
    return root / layout.RETIRED / datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%f")


def _remove_empty_folders(gone: Iterable[Path], top: Path) -> None:
    """Remove the folders below `top` that held nothing but the files that are `gone`."""
    above = {folder for path in gone for folder in path.parents if top in folder.parents}
    for folder in sorted(above, reverse=True):
        if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
            folder.rmdir()
