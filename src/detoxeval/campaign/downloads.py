"""The models and the test sets that a campaign has a use for, to fetch them or prune the rest."""

from collections.abc import Iterator
from pathlib import Path

from detoxeval.baselines.registry import get_system
from detoxeval.cache.store import ModelCache
from detoxeval.cache.upkeep import users_of
from detoxeval.campaign.assessments import offered_assessments
from detoxeval.config.schema import Config
from detoxeval.ingest.hub import SCHEME
from detoxeval.ingest.testsets import blaming_test_set, load_test_set
from detoxeval.models.resolved import ResolvedModel
from detoxeval.workspace import layout, records
from detoxeval.workspace.board import board_prefix
from detoxeval.workspace.folder import Workspace, read_campaign


def fetch_test_sets(workspace: Workspace, config: Config) -> None:
    """Download those that are on the hub, and lock their revisions."""
    for phase in config.phases.values():
        for location in (phase.test_set, *phase.references):
            if location.startswith(SCHEME):
                with blaming_test_set(location):
                    workspace.files(location, config.limits)
    workspace.resolver.save()


def campaign_models(workspace: Workspace, config: Config) -> list[ResolvedModel]:
    """Each model that the campaign has a use for."""
    return list({model.signature: model for model in _models(workspace, config)}.values())


def unused_models(cache: Path) -> set[str]:
    """The signatures that some campaign has used in a cache, and that none has a use for now."""
    users, needed = users_of(cache), set()
    for root, used in users.items():
        # One that was moved, or is on another machine, keeps all that it had.
        needed |= _needed_in(cache, root) if (root / layout.CONFIG).is_file() else used
    return set().union(*users.values()) - needed


def _needed_in(cache: Path, root: Path) -> set[str]:
    models = campaign_models(Workspace(root), read_campaign(root))
    needed = {model.signature for model in models}
    for model in models:
        now = ModelCache(cache, model.signature).keys() if model.predecessors else set()
        for earlier in model.predecessors:
            if ModelCache(cache, earlier.signature).keys() - now:  # A run may yet take those over.
                needed.add(earlier.signature)
    return needed


def _models(workspace: Workspace, config: Config) -> Iterator[ResolvedModel]:
    resolver = workspace.resolver
    for name, phase in config.phases.items():
        for protocol in config.protocol_names:
            yield from resolver.resolve_all(config.configured(protocol).models).values()
            folder = workspace.root / layout.RESULTS / board_prefix(config, name, protocol)
            record = records.read_record(folder / layout.RUN_RECORD)
            for assessment in offered_assessments(config, phase):
                if assessment.is_configured or assessment.is_listed_in(record):
                    yield from assessment.cached_models(config, protocol, resolver)
        if config.baselines:
            reading = config.reading(phase)
            rows = load_test_set(phase, reading, lambda at: workspace.files(at, config.limits)).rows
            systems = (
                get_system(*item, rows, workspace, config.limits)
                for item in config.baselines.items()
            )
            yield from (system.model for system in systems if system.model)
