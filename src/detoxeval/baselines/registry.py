"""Baselines by kind."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from detoxeval.baselines import generators, rules
from detoxeval.baselines.systems import Surroundings, System
from detoxeval.config.baselines import Baseline
from detoxeval.config.schema import Limits
from detoxeval.core.errors import ConfigError, InputError
from detoxeval.workspace.folder import Workspace

KINDS: dict[str, Callable[[Baseline, list[str], Surroundings], System]] = {
    "duplicate": rules.duplicate,
    "delete": rules.delete,
    "backtranslation": generators.backtranslation,
    "mt0": generators.mt0,
    "seq2seq": generators.seq2seq,
    "llm": generators.llm,
    "command": generators.command,
}


def get_system(
    name: str, settings: Baseline, rows: pl.DataFrame, workspace: Workspace, limits: Limits
) -> System:
    """The baseline that the config calls `name`, for a test set's `rows`."""
    present = sorted(set(rows["lang"]))
    languages = [lang for lang in present if lang in (settings.languages or present)]
    around = Surroundings(workspace, limits, set(rows["source"]))
    try:
        return KINDS[settings.kind](settings, languages, around)
    except (ConfigError, InputError) as error:
        raise ConfigError(f"'baselines.{name}' cannot be used. {error}") from error


def local_inputs(settings: Baseline, root: Path) -> list[Path]:
    """The files and folders, besides models, that decide its outputs."""
    names = (settings.lexicon, settings.template, settings.examples, *(settings.depends or ()))
    return [root / Path(name).expanduser() for name in names if name]
