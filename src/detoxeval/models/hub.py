"""The Hugging Face hub: names to commits, and commits to folders."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from http import HTTPStatus
from pathlib import Path
from typing import Any

from detoxeval.core.errors import ModelError
from detoxeval.core.files import files_under
from detoxeval.models.folders import FolderDigests
from detoxeval.models.kinds import LITE_ENCODER

_SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja", "hparams.yaml"]
_OTHER_RUNTIMES = [
    "onnx/*",
    "openvino/*",
    "coreml/*",
    "checkpoint-*/*",
    "original/*",
    "training_args.bin",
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
_LITE_KEY = " as `models: {lite2: {name: FOLDER}}`, or with `lite` under that protocol"
_OR_LITE = ";\n  - use `protocol: lite2`, which needs one small model."


def resolve(name: str, revision: str | None) -> str:
    """The commit that `revision` names now. Offline, the hub's client says which one it has."""
    from huggingface_hub import resolve_revision

    with _fetching(name):
        return str(resolve_revision(name, revision=revision).resolved)


def fetch(name: str, commit: str, weights: Sequence[str] = ()) -> Path:
    """Download what loading needs and no more: the settings, and one of the `weights` patterns."""
    with _fetching(name):
        for pattern in weights[:-1]:
            if any((folder := _snapshot(name, commit, [*_SETTINGS, pattern])).glob(pattern)):
                return folder
        return _snapshot(name, commit, [*_SETTINGS, *weights[-1:]])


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
    from huggingface_hub import errors, get_cached_repo_tree, is_offline_mode

    try:
        folder = _listed_files(name, commit, patterns)
        if not is_offline_mode():
            # Without a listing, the client hands out whatever an earlier download has left.
            get_cached_repo_tree(name, revision=commit)
    except (errors.LocalEntryNotFoundError, errors.CachedRepoTreeNotFoundError):
        if by_name := _usual_files(name, commit, patterns):
            return by_name
        return _listed_files(name, commit, patterns)  # What is left on disk, or the cause.
    return folder


def _usual_files(name: str, commit: str, patterns: list[str]) -> Path | None:
    """Ask for each file that a model usually has. None if the hub serves none, or breaks off.

    Weights come last, so a folder that has them has all its settings.
    """
    from huggingface_hub import errors, hf_hub_download

    folder = None
    for file in (files := [*_USUAL_SETTINGS.split(), *_USUAL_WEIGHTS.split()]):
        if any(fnmatch(file, pattern) for pattern in patterns):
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
            + (f"{_LITE_KEY}." if name == LITE_ENCODER else _OR_LITE)
        ) from error
