"""Read one file, from a path or from the web."""

from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError
from detoxeval.ingest.uploads import MB, over_limit, read_upload

_SECONDS = 60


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
    if len(data) > limits.file_mb * MB:
        raise over_limit(location, "file_mb", limits)
    return data
