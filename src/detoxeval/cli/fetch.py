"""`detoxeval fetch` and `detoxeval setup-comet`: all that needs a network, ahead of a run."""

from pathlib import Path

from detoxeval.cli.options import Directory
from detoxeval.workspace import layout


def fetch(directory: Directory = Path()) -> None:
    """Download a campaign's models and hf:// test sets, and lock their revisions."""
    from detoxeval.campaign.needed_models import campaign_models, fetch_test_sets
    from detoxeval.workspace.folder import Workspace, read_campaign

    workspace, config = Workspace(directory), read_campaign(directory)
    fetch_test_sets(workspace, config)
    models = campaign_models(workspace, config)
    workspace.resolver.save()
    for model in models:
        for part, folder in model.fetch(workspace.root / layout.VERIFIED).items():
            source = model.sources[part]
            print(f"{source.name}@{source.revision[:8]} is in {folder}")


def setup_comet() -> None:
    """Create the environment that fluency models of the kind comet run in."""
    from detoxeval.models.comet.environment import create

    print(f"COMET models now run with {create(layout.WORKFLOW / 'envs/comet.yaml')}")
