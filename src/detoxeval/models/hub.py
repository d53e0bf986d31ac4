"""The Hugging Face hub: names to commits, and commits to folders."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from detoxeval.core.errors import ModelError
from detoxeval.core.specs import LITE_ENCODER

_SETTINGS = ["*.json", "*.txt", "*.model", "*.jinja", "hparams.yaml"]
_OTHER_RUNTIMES = [
    "onnx/*",
    "openvino/*",
    "coreml/*",
    "checkpoint-*/*",
    "original/*",
    "training_args.bin",
]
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


def _snapshot(name: str, commit: str, patterns: list[str]) -> Path:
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
