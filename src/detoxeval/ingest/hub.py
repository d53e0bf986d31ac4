"""Files from elsewhere: an address, or `hf://datasets/OWNER/NAME[@REVISION][/PATH]`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from http.client import HTTPException
from pathlib import Path
from urllib.parse import unquote
from urllib.request import urlopen

from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError
from detoxeval.ingest.trees import upload_at
from detoxeval.ingest.uploads import (
    MB,
    TABLE_SUFFIXES,
    File,
    check_limit,
    is_paperwork,
    read_files,
    read_upload,
)

Pin = Callable[[str, str | None, Callable[[], str]], str]
"""Given a name, a revision and a way to ask the hub, the commit to use."""

SCHEME = "hf:"

_ADDRESS = re.compile(r"hf://datasets/([\w.-]+/[\w.-]+)(?:@([^/]+))?(?:/(.*?))?/?")
_METADATA = ("dataset_infos.json", "dataset_info.json", "dataset_dict.json", "state.json")
_SECONDS = 60


def read_location(
    location: str, limits: Limits, pin: Pin | None = None, root: Path = Path()
) -> list[File]:
    """The files of a local path, which may have `{lang}` in it, or of a hub address."""
    if not location.startswith(SCHEME):
        return upload_at(root, location).read(limits)
    if not (address := _ADDRESS.fullmatch(location)):
        raise InputError("missing_file", "Write it as hf://datasets/OWNER/NAME[@REVISION][/PATH].")
    from huggingface_hub import resolve_revision, snapshot_download

    name, revision, path = address[1], address[2] and unquote(address[2]), address[3]
    patterns = [path, f"{path}/*"] if path else [f"*{suffix}*" for suffix in TABLE_SUFFIXES]

    def resolve() -> str:
        with _fetching(name):
            return str(resolve_revision(name, repo_type="dataset", revision=revision).resolved)

    commit = pin(f"datasets/{name}", revision, resolve) if pin else resolve()
    with _fetching(name):
        folder = Path(
            snapshot_download(name, repo_type="dataset", revision=commit, allow_patterns=patterns)
        )
    # The client's folder may also hold files that something else fetched.
    wanted = [
        file
        for file in sorted(folder.rglob("*"))
        if any(fnmatchcase(file.relative_to(folder).as_posix(), pattern) for pattern in patterns)
        and not (file.is_dir() or file.name in _METADATA or is_paperwork(file.name))
    ]
    if not wanted:
        raise InputError("missing_file", f"The data set {name} has no {path or 'tables'}.")
    return read_files(folder, wanted, limits)


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client raises its own, its HTTP library's and the system's.
        raise InputError(
            "missing_file",
            f"Cannot fetch the data set {name} ({' '.join(str(error).split())}). Check the name "
            "and the network, run `hf auth login` if it is gated, or give a downloaded copy.",
        ) from error


def read_file_or_url(location: str, limits: Limits) -> bytes:
    if not location.startswith(("https://", "http://")):
        if (path := Path(location).expanduser()).is_dir():
            raise InputError("unreadable", f"{location} is a folder. Name the file.")
        return read_upload(path, limits)[0].data
    try:
        with urlopen(location, timeout=_SECONDS) as reply:
            data: bytes = reply.read(limits.file_mb * MB + 1)
    except (OSError, HTTPException) as error:
        message = f"Cannot download {location} ({error}). Fetch it elsewhere, and name the file."
        raise InputError("missing_file", message) from error
    check_limit(location, "file_mb", len(data), limits)
    return data
