"""The Hugging Face hub: names to commits, the campaign's lock on those, and commits to folders."""

import glob
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from textwrap import shorten
from typing import Any

import yaml

from detoxeval.core.errors import ConfigError, ModelError, some
from detoxeval.core.files import check_format, files_under, write_bytes
from detoxeval.models.folders import FolderDigests
from detoxeval.models.lite2 import BASE

_SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja", "hparams.yaml"]
_MAIN_SETTINGS = ("config.json", "modules.json", "adapter_config.json", "hparams.yaml")
_OTHER_RUNTIMES = [
    "onnx/*",
    "openvino/*",
    "coreml/*",
    "checkpoint-*/*",
    "original/*",
    "consolidated*.safetensors",  # Mistral's own format, beside the same weights in shards.
    "*training_args.bin",
]
_USUAL_SETTINGS = (
    "config.json tokenizer_config.json special_tokens_map.json added_tokens.json "
    "chat_template.jinja generation_config.json adapter_config.json hparams.yaml modules.json "
    "config_sentence_transformers.json sentence_bert_config.json 1_Pooling/config.json "
    "2_Dense/config.json tokenizer.json merges.txt vocab.json vocab.txt spm.model spiece.model "
    "sentencepiece.bpe.model tokenizer.model training.json template.txt "
    "model.safetensors.index.json"
)
_USUAL_WEIGHTS = (
    "2_Dense/model.safetensors 2_Dense/pytorch_model.bin model.safetensors pytorch_model.bin "
    "adapter_model.safetensors adapter_model.bin checkpoints/model.ckpt"
)
_ABSENT = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
_LITE_KEY = " as `models: {lite2: {name: FOLDER}}`"
_OR_LITE = ";\n  - use `protocol: lite2`, which needs only one model."


def resolve(name: str, revision: str | None) -> str:
    """The commit that `revision` names now. Offline, the hub's client says which one it has."""
    from huggingface_hub import resolve_revision

    with _fetching(name):
        return str(resolve_revision(name, revision=revision).resolved)


def fetch(name: str, commit: str, weights: Sequence[str] = ()) -> Path:
    """Download what loading needs and no more: the settings, and files of the `weights`."""
    with _fetching(name):
        root, listed = _snapshot(name, commit, _SETTINGS), _listing(name, commit)
        if listed is None:
            for pattern in weights:
                if any(_snapshot(name, commit, [*_SETTINGS, pattern]).glob(pattern)):
                    break
    folder, needed = _choose(name, listed or list(files_under(root)), weights)
    if listed and weights:
        with _fetching(name):
            _listed_files(name, commit, list(map(glob.escape, needed)))
    return root / folder


def _listing(name: str, commit: str) -> list[str] | None:
    """The hub's list of a repository's files, which a download has stored. A mirror may lack it."""
    from huggingface_hub import errors, get_cached_repo_tree

    try:
        return [file.path for file in get_cached_repo_tree(name, revision=commit)]
    except errors.CachedRepoTreeNotFoundError:
        return None


def _choose(name: str, files: list[str], weights: Sequence[str]) -> tuple[PurePosixPath, list[str]]:
    """The folder that holds a repository's model, and its files of weights, or else of settings.

    Each part of the model, such as `2_Dense`, takes the first of the patterns that it has.
    """
    paths = [PurePosixPath(file) for file in files if not _matches(file, _OTHER_RUNTIMES)]
    homes = {path.parent for path in paths if path.name in _MAIN_SETTINGS}
    homes = homes or {path.parent for path in paths if _matches(path.name, weights)}
    outermost = [home for home in homes if homes.isdisjoint(home.parents)]
    home = outermost[0] if len(outermost) == 1 else PurePosixPath()
    parts = {home} | {part for part in homes if part.parent == home and part.name[:1].isdigit()}
    needed = [] if weights else [str(path) for path in paths if _matches(str(path), _SETTINGS)]
    for part in sorted(parts):
        for wanted in (part / pattern for pattern in weights):
            alike = (path for path in paths if path.parent == wanted.parent)
            if found := [str(path) for path in alike if fnmatch(path.name, wanted.name)]:
                needed += found
                break
    if all("_Dense/" in file for file in needed):  # A last layer alone is no model.
        raise ModelError(
            f"The hub gives no {' or '.join(weights) or 'settings'} for the model '{name}'. Its "
            f"files are: {some(files) or 'none'}. Is it a model of this kind, for PyTorch?"
        )
    return home, needed


def _matches(file: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(file, pattern) for pattern in patterns)


def verify(folder: Path, digests: FolderDigests) -> None:
    """Refuse a downloaded folder in which a file is not the one that the hub served.

    The hub's client stores each file under its hash, and links to it: a large one's is a SHA-256,
    and a small one's is git's.
    """
    for path in files_under(folder).values():
        recorded = path.readlink().name if path.is_symlink() else ""
        if re.fullmatch(r"[0-9a-f]{64}", recorded):
            is_sound = recorded.startswith(digests.digest(path))
        elif re.fullmatch(r"[0-9a-f]{40}", recorded):
            is_sound = recorded == digests.remembered(path, _git_hash)
        else:
            continue
        if not is_sound:
            raise ModelError(
                f"{path} is damaged: it does not have the hash with which it was downloaded. "
                f"Delete {path.resolve()}, and it is downloaded again."
            )


def _git_hash(path: Path) -> str:
    with path.open("rb") as file:
        header = f"blob {path.stat().st_size}\0".encode()
        return hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest()


def _snapshot(name: str, commit: str, patterns: list[str]) -> Path:
    """The folder with a repository's files that match, whether or not the hub can list them."""
    from huggingface_hub import errors, is_offline_mode

    with suppress(errors.LocalEntryNotFoundError):  # If it stays so, the last line raises it.
        folder = _listed_files(name, commit, patterns)
        # Without a listing, the client hands out whatever an earlier download has left.
        if is_offline_mode() or _listing(name, commit):
            return folder
    return _usual_files(name, commit, patterns) or _listed_files(name, commit, patterns)


def _usual_files(name: str, commit: str, patterns: list[str]) -> Path | None:
    """Ask for each file that a model usually has. None if the hub serves none, or breaks off.

    Weights come last, so a folder that has them has all its settings.
    """
    from huggingface_hub import errors, hf_hub_download

    folder = None
    for file in (files := [*_USUAL_SETTINGS.split(), *_USUAL_WEIGHTS.split()]):
        if _matches(file, patterns):
            try:
                path = Path(hf_hub_download(name, file, revision=commit))
            except errors.RemoteEntryNotFoundError:
                continue
            except errors.LocalEntryNotFoundError as error:
                # A mirror may lack the header by which the client knows an absent file.
                response = getattr(error.__cause__, "response", None)
                if response is not None and response.status_code in _ABSENT:
                    continue
                return None
            folder = path.parents[file.count("/")]
            if file.endswith(".index.json"):  # It names the files of weights that are split up.
                files += sorted(set(json.loads(path.read_bytes())["weight_map"].values()))
    return folder


def _listed_files(name: str, commit: str, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Patient(tqdm):
        """A progress bar that waits, so that none shows for files that are already there."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"delay": 2})  # type: ignore[no-untyped-call]

    return Path(
        snapshot_download(
            name,
            revision=commit,
            allow_patterns=patterns,
            ignore_patterns=_OTHER_RUNTIMES,
            tqdm_class=Patient,
        )
    )


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client raises its own, its HTTP library's and the system's.
        cause = " ".join(str(error).split())
        raise ModelError(
            f"Cannot fetch the model '{name}' from the Hugging Face hub, and no folder has that "
            f"name.\n  Cause: {cause}\n"
            "No other model is used in its place. You can:\n"
            "  - check the name and the network, or run `hf auth login` if the model is gated;\n"
            "  - download it elsewhere, and name its folder in the config"
            + (f"{_LITE_KEY}." if name == BASE else _OR_LITE)
        ) from error


LOCK_FORMAT = 1

_COMMIT = re.compile(r"[0-9a-f]{40}")


class RevisionLock:
    """The lock file, which maps 'name@revision' to a commit.

    Entries stay, so a model that returns is the same one.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored = self._read() if path.exists() else ({}, set())
        self._commits = dict(self._stored[0])
        self.corrected = set(self._stored[1])
        """The models that format 1 gave the wrong tokens, so no later run needs their files."""

    def commit(self, name: str, revision: str | None, resolve: Callable[[], str]) -> str:
        """The locked commit. `resolve` asks the hub, and is called only for a new entry."""
        entry = _entry(name, revision)
        if revision and _COMMIT.fullmatch(revision):
            self._commits[entry] = revision
        elif entry not in self._commits:
            self._commits[entry] = resolve()
        return self._commits[entry]

    def has(self, name: str, revision: str | None) -> bool:
        return _entry(name, revision) in self._commits or bool(_COMMIT.fullmatch(revision or ""))

    def save(self) -> None:
        if (self._commits, self.corrected) != self._stored:
            content = {"format": LOCK_FORMAT, "revisions": self._commits}
            content |= {"corrected": sorted(self.corrected)} if self.corrected else {}
            write_bytes(self.path, yaml.safe_dump(content).encode())
            self._stored = dict(self._commits), set(self.corrected)

    def _read(self) -> tuple[dict[str, str], set[str]]:
        try:
            content = yaml.load(self.path.read_bytes(), yaml.BaseLoader)
            check_format(self.path, content["format"], LOCK_FORMAT)
            commits, corrected = dict(content["revisions"]), set(content.get("corrected", ()))
            if wrong := [entry for entry in commits if not _COMMIT.fullmatch(commits[entry])]:
                raise ValueError(f"'{wrong[0]}' is not given a commit of 40 hexadecimal digits")
        except (ValueError, KeyError, TypeError, yaml.YAMLError) as error:
            raise ConfigError(
                f"The lock file {self.path} cannot be read ({error}). Restore it, or delete it to "
                "take each model's newest revision."
            ) from error
        return commits, corrected


def _entry(name: str, revision: str | None) -> str:
    return f"{name}@{revision or 'main'}"


def describe_model(name: str, revision: str | None, root: Path, weights: Sequence[str] = ()) -> str:
    """Say whether a model is local, downloaded and sound, or reachable with its `weights`.

    Only its small files are fetched: a hub may know a name and not serve its files.
    """
    if (root / Path(name).expanduser()).is_dir():
        return "a local folder"
    try:
        commit = resolve(name, revision)
        with _fetching(name):
            folder, listed = _snapshot(name, commit, _SETTINGS), _listing(name, commit)
    except ModelError as error:
        return f"NOT reachable ({shorten(str(error.__cause__ or error), 56, placeholder=' …')})"
    present = files_under(folder)
    try:
        _, needed = _choose(name, listed or list(present), weights)
    except ModelError as error:
        return f"NOT usable. {error}" if listed else "reachable"
    try:
        verify(folder, FolderDigests())
    except ModelError as error:
        return f"DAMAGED. {error}"
    return "downloaded" if set(needed) <= set(present) else "reachable"
