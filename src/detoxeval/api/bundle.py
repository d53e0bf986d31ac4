"""A campaign as a competition bundle: one zip for CodaLab or Codabench, with what workers need."""

import io
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml
from numpy.typing import ArrayLike

from detoxeval.api.scoring_program import score_keys
from detoxeval.campaign.inputs import task_data
from detoxeval.config.schema import Config, Phase, Reading
from detoxeval.core.errors import ConfigError, ModelError, some
from detoxeval.core.files import files_under, lies_in, write_bytes
from detoxeval.core.process import has_apple_gpu
from detoxeval.ingest.testsets import SUBSET_PREFIX, load_test_set
from detoxeval.ingest.uploads import File
from detoxeval.protocols.base import Observations
from detoxeval.scoring.bound_protocol import referenced_languages, require_references
from detoxeval.standings.leaderboard import order_languages, title_of
from detoxeval.workspace import layout
from detoxeval.workspace.folder import Workspace

Files = dict[str, bytes]

_PRIVATE = (layout.RESULTS, layout.FROZEN, layout.RETIRED, layout.ANNOTATION, layout.SCRATCH)
_TRIAL_ROWS = 200
_SECONDS = 6 * 3_600  # The platforms' default is 600, and the official models on a CPU need hours.
_PARTS = ("scoring_program", "reference_data")
_DECIMALS = 4
_DESCRIPTORS = {
    "codabench": ("metadata.yaml", "/app/program", "/app/input /app/output"),
    "codalab": ("metadata", "$program", "$input $output"),
}
_DOCKERFILE = """\
# A worker may have no network, so the image holds the models. Build envs/Dockerfile first.
FROM detoxeval
ENV HF_HOME=/opt/models
COPY {program} /opt/program
RUN detoxeval fetch -d /opt/program && chmod -R a+rX /opt/models
ENV HF_HUB_OFFLINE=1
ENTRYPOINT []
"""
_PAGES = {
    "overview": "Rewrite each toxic text so that it is polite and still says the same.",
    "evaluation": "Teams are ranked by their mean joint score, J, under the protocol {protocol}.",
    "data": "Submit a zip with a TSV of the columns toxic_sentence, neutral_sentence and lang.",
    "terms": "The organisers state their terms here.",
}


@dataclass(frozen=True)
class Competition:
    """What the organisers choose about a bundle. `image` is the workers' Docker image."""

    platform: str
    title: str
    image: str
    protocol: str
    queue: str | None = None
    """The vhost of the organisers' own queue on Codabench."""


def bundle(directory: Path, config: Config, competition: Competition) -> bytes:
    """The zip, with a phase for each test set. Its models are first pinned in the lock file."""
    workspace, programs, columns = Workspace(directory), {}, dict[str, str]()
    read = partial(workspace.files, limits=config.limits)
    protocol = config.configured(competition.protocol)
    workspace.resolver.resolve_all(protocol.models)
    workspace.resolver.lock.save()
    for name, phase in config.phases.items():
        test_set = load_test_set(phase, config.reading(phase), read)
        rows, files = test_set.rows, read(phase.test_set)
        if phase.references:  # A worker is given one test set, so they travel inside it.
            files = [_as_one_file(test_set.whole, config.reading(phase))]
        languages = order_languages(sorted(set(rows["lang"])), config.language_groups)
        require_references(
            protocol, phase.test_set, referenced_languages(rows, languages), languages
        )
        groups = config.language_groups
        columns |= {key: title_of(key, groups, languages) for key in score_keys(groups, languages)}
        programs[f"{name}/reference_data"] = {file.name: file.data for file in files}
        program = _worker_files(workspace.root, config, phase, competition.protocol, rows)
        programs[f"{name}/scoring_program"] = program | _descriptor(competition.platform)
    label = protocol.label
    contents = {
        f"{page}.html": f"<meta charset=utf-8><p>{text.format(protocol=label)}</p>\n".encode()
        for page, text in _PAGES.items()
    }
    describe = _codabench if competition.platform == "codabench" else _codalab
    common = {
        "title": competition.title,
        "description": f"Text detoxification, scored under the protocol {label}.",
        "image": "logo.png",
        "enable_detailed_results": True,
    }
    described = common | describe(competition, list(config.phases), columns)
    contents |= {"competition.yaml": _as_yaml(described), "logo.png": _logo()}
    contents["Dockerfile"] = _DOCKERFILE.format(program=list(programs)[-1]).encode()
    for folder, members in programs.items():
        contents |= {f"{folder}/{name}": data for name, data in members.items()}
        if competition.platform == "codalab":  # It takes each as a zip of its own.
            contents[f"{folder.replace('/', '_')}.zip"] = _zip(members)
    return _zip(contents)


def _as_one_file(rows: pl.DataFrame, reading: Reading) -> File:
    """A test set with its references, and with the columns that `reading` looks for."""
    marks = dict.fromkeys(reading.earlier_sources, "earlier")
    marks |= {reading.exclude: "excluded"} if reading.exclude else {}
    marks |= {name: SUBSET_PREFIX + name for name in reading.subsets if name not in ("id", "lang")}
    table = rows.select("id", "lang", "references", toxic_sentence="source", idx="number", **marks)
    table = table if table["idx"].is_not_null().all() else table.drop("idx")
    return File("test.jsonl", table.write_ndjson().encode())


def _descriptor(platform: str) -> Files:
    """The file that tells a platform how to start the scoring program."""
    name, program, folders = _DESCRIPTORS[platform]
    command = f"detoxeval scoring-program {folders} --config {program}/{layout.CONFIG}"
    return {name: _as_yaml({"command": command, "description": "Scored by detoxeval."})}


def _codabench(
    competition: Competition, phases: list[str], columns: dict[str, str]
) -> dict[str, Any]:
    """The keys of competition.yaml that are Codabench's."""
    described: dict[str, Any] = {"version": 2, "docker_image": competition.image}
    if competition.queue:
        described["queue"] = competition.queue
    tasks, periods = [], []
    for at, name in enumerate(phases):
        named = {"index": at, "name": name, "description": name}
        tasks.append(named | {part: f"{name}/{part}" for part in _PARTS})
        # As text, since Codabench cuts YAML's own timestamps to midnight.
        period = {"tasks": [at], "start": str(_month(at)), "execution_time_limit": _SECONDS}
        if name != phases[-1]:  # It refuses a phase that ends just as the next one starts.
            period["end"] = str(_month(at + 1) - timedelta(seconds=1))
        periods.append(named | period)
    pages = [{"title": page.title(), "file": f"{page}.html"} for page in _PAGES if page != "terms"]
    shown = [
        {"title": title, "key": key, "index": at, "sorting": "desc", "precision": _DECIMALS}
        for at, (key, title) in enumerate(columns.items())
    ]
    return described | {
        "terms": "terms.html",
        "show_detailed_results_in_leaderboard": False,  # A team's findings are its own.
        "pages": pages,
        "tasks": tasks,
        "phases": periods,
        "leaderboards": [{"title": "Results", "key": "results", "columns": shown}],
    }


def _codalab(
    competition: Competition, phases: list[str], columns: dict[str, str]
) -> dict[str, Any]:
    """The keys of competition.yaml that are CodaLab's."""
    board = {"label": "Results", "rank": 1}
    periods = {}
    for at, name in enumerate(phases, start=1):
        periods[at] = {
            "phasenumber": at,
            "label": name,
            "start_date": _month(at - 1),
            "max_submissions": 100,
            "execution_time_limit": _SECONDS,
            **{part: f"{name}_{part}.zip" for part in _PARTS},
        }
    shown = {
        key: {"leaderboard": board, "label": title, "rank": at, "numeric_format": _DECIMALS}
        for at, (key, title) in enumerate(columns.items(), start=1)
    }
    return {
        "competition_docker_image": competition.image,
        "has_registration": True,
        "html": {page: f"{page}.html" for page in _PAGES},
        "phases": periods,
        "leaderboard": {"leaderboards": {"Results": board}, "columns": shown},
    }


def _month(number: int) -> datetime:
    """The start of phase `number`. Phases are 30 days apart until the organisers set dates."""
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
    return today + timedelta(days=30 * number)


def _logo() -> bytes:
    """A placeholder logo as a PNG, since both platforms insist on one."""
    from matplotlib.image import imsave

    buffer = io.BytesIO()
    imsave(buffer, [list(range(128))] * 128, cmap="Blues", format="png")
    return buffer.getvalue()


def _zip(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def _worker_files(
    root: Path, config: Config, phase: Phase, protocol: str, rows: pl.DataFrame
) -> Files:
    """A campaign with only what decides a score: its keys, and the local files that they list.

    `rows` are the test set's, on which the user's own metrics are tried.
    """
    models, listed = _models(root, config, protocol)
    config.side_metrics(root)  # Reads the metrics' files, and names any that is not there.
    for_metrics = _metric_files(root, config)
    listed |= for_metrics
    data = task_data(root, config)
    results = [(root / folder).resolve() for folder in _PRIVATE]
    secret = [str(path) for path in listed.values() if lies_in(path, data)]
    secret += [str(path) for path in for_metrics.values() if lies_in(path, results)]
    if secret:
        raise ConfigError(
            f"The config lists {some(secret)} for a model or a metric, which would put the task's "
            "data or results into the workers' image. List only what scoring needs."
        )
    keys = {"protocol": protocol, "test_set": "ref", "submissions": "res", "models": models}
    keys |= config.reading(phase).model_dump(mode="json", exclude_defaults=True)
    if config.metrics:
        keys["metrics"] = config.side_metrics()
    if config.precision != "exact":  # Its form, and so the scores, depend on the device.
        # No worker is a Mac, so one that wrote the bundle says nothing of their devices.
        on_cpu = config.computes_on_a_cpu or (config.device == "auto" and has_apple_gpu())
        keys |= {"precision": config.definite_precision, "device": "cpu" if on_cpu else "cuda"}
    if (root / layout.LOCK).is_file():
        listed[str(layout.LOCK)] = root / layout.LOCK
    files = {name: path.read_bytes() for name, path in listed.items()}
    _try_metrics(root, config, protocol, files, rows)
    return files | {str(layout.CONFIG): _as_yaml(keys)}


def _as_yaml(value: Mapping[str, Any]) -> bytes:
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
