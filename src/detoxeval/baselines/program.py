"""A system under test that is a program of its own."""

import shlex
from pathlib import Path

from detoxeval.baselines.systems import Generated, Surroundings
from detoxeval.config.baselines import Baseline
from detoxeval.core.errors import ConfigError
from detoxeval.models.resolved import ResolvedModel


def command(settings: Baseline, languages: list[str], around: Surroundings) -> Generated:
    """The baseline that runs a command: in every run, or when a file under `depends` changes."""
    root, words = around.workspace.root, _words(settings)
    digests = around.workspace.resolver.digests
    options = {
        "model": shlex.join(words),
        "command": words,
        "format": settings.format,
        "files": {
            name: digests.digest(root / Path(name).expanduser()) for name in settings.depends or ()
        },
    }
    model = ResolvedModel(
        kind="command",
        sources={},
        options=options,
        access={"cwd": str(root)},
        is_undeclared=settings.depends is None,
    )
    return Generated(model, {lang: lang for lang in languages})


def _words(settings: Baseline) -> list[str]:
    given = settings.command or ()
    try:
        words = shlex.split(given) if isinstance(given, str) else list(given)
    except ValueError as error:
        raise ConfigError(f"`command` cannot be split into words: {error}.") from None
    if not words:
        raise ConfigError("`command` is empty.")
    return words
