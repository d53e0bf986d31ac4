"""Unpack zip and gzip in memory and within limits. No member is ever written to disk."""

import gzip
import io
import lzma
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError
from detoxeval.ingest.uploads import MB, File, is_clutter, over_limit

_MAX_DEPTH = 3
_BROKEN = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, EOFError, OSError),
    *(NotImplementedError, RuntimeError, ValueError, OverflowError),
)


class Unpacker:
    """Unpacks one upload, and counts all of it against the limits, however it is nested."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._bytes_left = limits.unpacked_mb * MB
        self._files_left = limits.files

    def unpack(self, file: File, depth: int = 0) -> list[File]:
        """The plain files inside `file`, or itself if it is no archive or is a workbook."""
        packed = file.data.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PK\x05\x06"))
        if not packed and file.name.lower().endswith((".zip", ".gz")):
            raise _damaged(file, "it does not begin as one")
        if not packed or is_workbook(file):
            return [file]
        if depth == _MAX_DEPTH:
            raise InputError("unreadable", f"{file.name} is packed too many times. Pack it once.")
        members = self.members(file) if file.data.startswith(b"PK") else [self._gunzip(file)]
        return [inner for member in members for inner in self.unpack(member, depth + 1)]

    def members(self, file: File) -> list[File]:
        """The files of a zip, one level deep and without clutter."""
        members = []
        with _opening(file), zipfile.ZipFile(io.BytesIO(file.data)) as archive:
            for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
                parts = PurePosixPath(entry.filename.replace("\\", "/")).parts
                if entry.filename.endswith(("/", "\\")):
                    continue
                if any(is_clutter(part) for part in parts if part != ".."):
                    continue
                name = "/".join((file.name, *parts))
                _check_entry(name, entry)
                with archive.open(entry) as stream:
                    members.append(File(name, self._take(name, stream)))
        return members

    def _gunzip(self, file: File) -> File:
        with _opening(file), gzip.GzipFile(fileobj=io.BytesIO(file.data)) as stream:
            name = file.name[:-3] if file.name.lower().endswith(".gz") else file.name
            return File(name, self._take(file.name, stream))

    def _take(self, name: str, stream: IO[bytes] | gzip.GzipFile) -> bytes:
        self._files_left -= 1
        if self._files_left < 0:
            raise over_limit(name, "files", self._limits)
        unpacked = io.BytesIO()
        while chunk := stream.read(MB):  # An archive's own word on its size is not trusted.
            self._bytes_left -= len(chunk)
            if self._bytes_left < 0:
                raise over_limit(name, "unpacked_mb", self._limits)
            unpacked.write(chunk)
        return unpacked.getvalue()


def is_workbook(file: File) -> bool:
    if not file.data.startswith(b"PK\x03\x04"):
        return False
    with _opening(file), zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        names = set(archive.namelist())
    return "xl/workbook.xml" in names or {"mimetype", "content.xml"} <= names


def _check_entry(name: str, entry: zipfile.ZipInfo) -> None:
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise InputError("link", f"{name} is a link, and is not followed. Pack the file itself.")
    if entry.flag_bits & 1:
        raise InputError("unreadable", f"{name} is encrypted. Pack it without a password.")
    # Python unpacks the other methods without a bound on memory.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("unreadable", f"{name} is packed by a rare method. Use plain deflate.")


@contextmanager
def _opening(file: File) -> Iterator[None]:
    try:
        yield
    except _BROKEN as error:
        raise _damaged(file, str(error)) from error


def _damaged(file: File, cause: str) -> InputError:
    return InputError(
        "damaged",
        f"{file.name} is a damaged or unfinished archive ({cause}). "
        "If its upload is complete, pack and send it again.",
    )
