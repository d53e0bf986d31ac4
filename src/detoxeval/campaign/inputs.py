"""The places that a campaign reads, which a run must never write to."""

from pathlib import Path

from detoxeval.baselines.registry import local_inputs
from detoxeval.config.schema import Config
from detoxeval.core.runs import placeholders_in
from detoxeval.ingest.trees import find_submissions, paths_at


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
