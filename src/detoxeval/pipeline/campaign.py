"""A campaign as commands see it from outside a run."""

from pathlib import Path

from detoxeval.baselines.registry import get_system
from detoxeval.baselines.systems import Generated, Surroundings
from detoxeval.config.files import read_config
from detoxeval.config.schema import Config
from detoxeval.config.validation import validate_config
from detoxeval.ingest.hub import SCHEME, read_location
from detoxeval.ingest.testsets import blaming_test_set, load_test_set
from detoxeval.models.folders import FolderDigests
from detoxeval.models.lock import RevisionLock
from detoxeval.models.resolved import ResolvedModel, Resolver
from detoxeval.pipeline import layout
from detoxeval.pipeline.judges import judge_models
from detoxeval.pipeline.location import config_path
from detoxeval.pipeline.metamorphic import plan_metamorphic
from detoxeval.protocols.registry import get_protocol


def read_campaign(directory: Path) -> Config:
    path = config_path(directory)
    return validate_config(read_config(path), str(path))


def fetch_test_sets(directory: Path) -> None:
    config, lock = read_campaign(directory), RevisionLock(directory / layout.LOCK)
    for phase in config.phases.values():
        for location in (phase.test_set, *phase.references):
            if location.startswith(SCHEME):
                with blaming_test_set(location):
                    read_location(location, config.limits, lock.commit)
    lock.save()


def campaign_models(directory: Path) -> list[ResolvedModel]:
    """At their locked revisions. One that the lock file lacks is added to it."""
    config = read_campaign(directory)
    lock, digests = RevisionLock(directory / layout.LOCK), FolderDigests(directory / layout.DIGESTS)
    resolver = Resolver(directory, lock, digests)
    models = [
        resolver.resolve(spec)
        for name in config.protocol_names
        for spec in get_protocol(name, config.model_choices(name)).models.values()
    ]
    labelled = any(phase.human_labels for phase in config.phases.values())
    for name, judge in config.judges.items():
        models += judge_models(name, judge, resolver, labelled=labelled).values()
    published = directory / layout.RESULTS
    asked = any(published.glob("metamorphic")) or any(published.glob("*/*/metamorphic"))
    for name in config.protocol_names if asked or "metamorphic" in config.model_fields_set else ():
        probes = plan_metamorphic(config, name, resolver).all_probes.values()
        models += [probe.model for probe in probes if probe.model]
    around = Surroundings(directory, resolver, digests, lock.commit, config.limits)
    for phase in config.phases.values() if config.baselines else ():
        rows = load_test_set(phase, config.reading(phase), around.files).rows
        systems = (get_system(*each, rows, around) for each in config.baselines.items())
        models += [system.model for system in systems if isinstance(system, Generated)]
    resolver.save()
    return list({model.signature: model for model in models}.values())
