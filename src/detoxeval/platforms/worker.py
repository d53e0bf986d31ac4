"""What a platform's worker is given, and so what goes into the image that is pushed."""

import tempfile
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml
from numpy.typing import ArrayLike

from detoxeval.campaign.needs import task_data
from detoxeval.config.schema import Config, Phase
from detoxeval.core.devices import has_apple_gpu
from detoxeval.core.errors import ConfigError, ModelError, some
from detoxeval.core.files import files_under, lies_in, write_bytes
from detoxeval.protocols.base import Observations
from detoxeval.workspace import layout

Files = dict[str, bytes]

_PRIVATE = (layout.RESULTS, layout.FROZEN, layout.RETIRED, layout.ANNOTATION, layout.SCRATCH)
_TRIAL_ROWS = 200


def worker_files(
    root: Path, config: Config, phase: Phase, protocol: str, rows: pl.DataFrame
) -> Files:
    """A campaign with only what decides a score: its keys, and the local files that they list.

    `rows` are the test set's, on which the user's own metrics are tried.
    """
    models, listed = _models(root, config, protocol)
    config.side_metrics(root)  # Reads the metrics' files, and names any that is not there.
    listed |= (for_metrics := _metric_files(root, config))
    data = task_data(root, config)
    results = [(root / folder).resolve() for folder in _PRIVATE]
    secret = [str(path) for path in listed.values() if lies_in(path, data)]
    secret += [str(path) for path in for_metrics.values() if lies_in(path, results)]
    if secret:
        raise ConfigError(
            f"The config lists {some(secret)} for a model or a metric, which would put the task's "
            "data or results into the workers' image. List only what scoring needs."
        )
    keys = {
        "protocol": protocol,
        **{"test_set": "ref", "submissions": "res", "models": models},
        **config.reading(phase).model_dump(mode="json", exclude_defaults=True),
    }
    if config.metrics:
        keys["metrics"] = config.side_metrics()
    if config.precision == "fast":  # Its form, and so the scores, depend on the device.
        # No worker is a Mac, so one that wrote the bundle says nothing of their devices.
        on_cpu = config.computes_on_a_cpu or (config.device == "auto" and has_apple_gpu())
        keys |= {"precision": "fast", "device": "cpu" if on_cpu else "cuda"}
    if (root / layout.LOCK).is_file():
        listed[str(layout.LOCK)] = root / layout.LOCK
    files = {name: path.read_bytes() for name, path in listed.items()}
    _try_metrics(root, config, protocol, files, rows)
    return files | {str(layout.CONFIG): as_yaml(keys)}


def as_yaml(value: Mapping[str, Any]) -> bytes:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1_000).encode()


def _models(root: Path, config: Config, protocol: str) -> tuple[dict[str, Any], dict[str, Path]]:
    """The worker's key `models`, and by name the files of those that are local folders."""
    models = config.replaced_models(protocol)
    for role, spec in config.configured(protocol).models.items():
        if (root / Path(spec.name).expanduser()).is_dir():  # It may be the protocol's default.
            models[role] = {"name": spec.name} | models.get(role, {})
    homes: dict[Path, str] = {}
    for choice in models.values():
        for key in ("name", "tokenizer", "encoder"):
            if key in choice and (folder := root / Path(str(choice[key])).expanduser()).is_dir():
                choice[key] = homes.setdefault(folder.resolve(), f"models/{len(homes)}")
    files = {
        f"{home}/{name}": path
        for folder, home in homes.items()
        for name, path in files_under(folder).items()
    }
    return models, files


def _metric_files(root: Path, config: Config) -> dict[str, Path]:
    """The campaign's own modules of the user's metrics, and what those say they depend on."""
    files: dict[str, Path] = {}
    for metric, code in config.user_code(root).items():
        for name in config.metrics[metric].depends or ():
            if Path(name).expanduser().is_absolute() or ".." in Path(name).parts:
                raise ConfigError(
                    f"'metrics.{metric}.depends' has {name}, which a worker would not find. Move "
                    "it into the campaign, and give its path from there."
                )
        # A module from the environment must be installed in the image.
        files |= {
            Path(name).as_posix(): path for name, path in code.files.items() if path == root / name
        }
    return files


def _try_metrics(
    root: Path, config: Config, protocol: str, files: Files, rows: pl.DataFrame
) -> None:
    """Require each of the user's functions to give the same among the worker's files alone."""
    names = [name for name, metric in config.metrics.items() if metric.function]
    if not names:
        return
    sample = rows.gather_every(rows.height // _TRIAL_ROWS + 1)
    lines = sample.select(
        "lang", "row", "source", output="source", reference=pl.col("references").list.first()
    )

    def values(folder: Path, name: str) -> ArrayLike:
        with chdir(folder):
            measure = config.configured(protocol, folder).metrics[name].measure
            return measure.columns(Observations(lines, {}, None))["value"]

    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            write_bytes(Path(folder, name), data)
        for name in names:
            here = values(root, name)
            lack = (
                f"A worker gets only the module of '{name}' and the files under "
                f"'metrics.{name}.depends', which are not enough."
            )
            try:
                there = values(Path(folder), name)
            except ModelError as error:
                raise ConfigError(f"{lack} {error}") from error
            if config.metrics[name].depends is None and not np.allclose(here, there):
                raise ConfigError(f"{lack} With those, it gives other values.")
