"""The files that a campaign reads. A run must never write to them, and `--watch` follows them."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from detoxeval.baselines.registry import local_inputs
from detoxeval.config.schema import Config
from detoxeval.core.errors import DetoxevalError
from detoxeval.core.teams import matching_paths, placeholders_in
from detoxeval.ingest.trees import find_submissions, paths_at
from detoxeval.workspace import layout
from detoxeval.workspace.folder import read_campaign

State = dict[Path, tuple[int, ...]]


def task_data(root: Path, config: Config) -> list[Path]:
    """The test sets, references, submissions and labels, as resolved files and folders."""
    paths = []
    for phase in config.phases.values():
        patterns = set(filter(placeholders_in, phase.submissions))
        named = (name for name in phase.locations if name not in patterns)
        paths += [path for name in named for path in paths_at(root, name)]
        # Those that the patterns really find. In a folder too, one may be a link to anywhere.
        by_team = find_submissions(root, phase.submissions).by_team
        uploads = (upload for uploads in by_team.values() for upload in uploads)
        paths += [path for upload in uploads for path in upload.paths.values()]
    return [path.resolve() for path in paths]


def other_inputs(root: Path, config: Config) -> list[Path]:
    """The teams sheet and the files of the baselines and the user's metrics, resolved."""
    paths = [root / Path(config.teams).expanduser()] if config.teams else []
    for baseline in config.baselines.values():
        paths += local_inputs(baseline, root)
    for code in config.user_code(root).values():
        paths += code.files.values()
    return [path.resolve() for path in paths]


def changes(
    directory: Path, settle: float, sleep: Callable[[float], None] = time.sleep
) -> Iterator[None]:
    """Yield at once, then whenever the files differ from when it last did and have stood still.

    It polls, because a change made on another node of a shared file system raises no event.
    """
    scored = seen = _state(directory)
    yield
    while True:
        sleep(settle)
        earlier, seen = seen, _state(directory)
        if seen == earlier != scored:
            scored = seen
            yield


def wait_for_other_run(directory: Path) -> None:
    """Wait for the campaign's lock, since a run that it refused would leave a change unscored."""
    # There is no such file before the first run, and a run itself reports a lack of locks.
    with suppress(OSError), (directory / layout.RUNNING).open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)


def _state(directory: Path) -> State:
    """Each watched file's status. Its change time moves even if a copy keeps the rest."""
    state: State = {}
    for root in _watched(directory):
        below = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
        linked = (path for link in root.glob("*/") if link.is_symlink() for path in link.rglob("*"))
        for path in (root, *below, *linked):
            try:
                status = path.stat()
            except OSError:
                continue  # Absent is a state too, and the run says what is wrong with it.
            state[path] = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return state


def _watched(directory: Path) -> list[Path]:
    config = directory / layout.CONFIG
    try:
        campaign = read_campaign(directory)
        used = other_inputs(directory, campaign)
    except DetoxevalError:
        return [config]  # The run reports the mistake, and mending it is a change.
    locations = [name for phase in campaign.phases.values() for name in phase.locations]
    # A pattern may start at the campaign's root, where a run's own files would set off the next.
    patterns = (name for name in locations if placeholders_in(name))
    used += [path for pattern in patterns for path in matching_paths(directory, pattern)]
    names = [name for name in locations if not placeholders_in(name)]
    return [config, *used, *(directory / Path(name).expanduser() for name in names)]
