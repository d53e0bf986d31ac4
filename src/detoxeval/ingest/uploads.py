"""Read uploads from disk, and unpack them within the limits."""

import gzip
import io
import lzma
import os
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from detoxeval.config.schema import Limits
from detoxeval.core.errors import InputError, some
from detoxeval.core.signatures import digest, signature

MB = 1 << 20

TABLE_SUFFIXES = (
    ".tsv",
    ".tab",
    ".csv",
    ".txt",
    ".jsonl",
    ".ndjson",
    ".json",
    ".parquet",
    ".xlsx",
    ".ods",
)
KNOWN_SUFFIXES = (*TABLE_SUFFIXES, ".zip", ".gz")

_CLUTTER = re.compile(r"\..*|__MACOSX|~\$.*|Thumbs\.db|desktop\.ini", re.IGNORECASE | re.DOTALL)
_PAPERWORK = re.compile(r"(readme|license|requirements|metadata)(\.(md|txt|json))?", re.IGNORECASE)
_UNFINISHED = (".part", ".partial", ".crdownload", ".filepart", ".tmp")


@dataclass(frozen=True)
class File:
    name: str
    data: bytes


def team_name(path: Path) -> str:
    """The name of a team's folder, or of its file without the known suffixes."""
    name = printable(path.name)
    if not path.is_dir():
        while name.lower().endswith(KNOWN_SUFFIXES) and name.rpartition(".")[0]:
            name = name.rpartition(".")[0]
    return name


def read_upload(path: Path, limits: Limits, *, pipes: bool = False) -> list[File]:
    """Read a file, or every file under a folder, named from the folder down.

    `pipes` allows a pipe, for a path that a person typed. One merely found might never end.
    """
    try:
        paths = _walk(path, limits) if path.is_dir() else [path]
        if unfinished := [printable(entry.name) for entry in paths if is_unfinished(entry.name)]:
            message = f"The transfer of {some(unfinished)} is not over. Wait for it, or remove it."
            raise InputError("unfinished_upload", message)
        if path.is_dir():
            return read_files(path, paths, limits)
        return [File(printable(path.name), _read(path, limits, pipes=pipes))]
    except OSError as error:
        name = printable(str(error.filename or path))
        raise InputError("missing_file", f"Cannot read {name}: {error.strerror}.") from error


def read_files(folder: Path, paths: list[Path], limits: Limits) -> list[File]:
    files: list[File] = []
    for path in paths:
        files.append(File(printable(path.relative_to(folder).as_posix()), _read(path, limits)))
        check_limit(folder.name, "unpacked_mb", sum(len(file.data) for file in files), limits)
    return files


def upload_digest(files: list[File]) -> str:
    return signature([(file.name, digest(file.data)) for file in files])


def check_limit(name: str, key: str, amount: int, limits: Limits) -> None:
    """Refuse `name` if `amount` passes the limit `key`. An amount of data is given in bytes."""
    if amount > getattr(limits, key) * (MB if key.endswith("_mb") else 1):
        raise over_limit(name, key, limits)


def over_limit(name: str, key: str, limits: Limits) -> InputError:
    """The error for `name` being over the limit `key`."""
    return InputError(
        "too_large",
        f"{printable(name)} is over the limit 'limits.{key}' ({getattr(limits, key):,}). "
        f"Check that it is the right file, or raise `limits: {{{key}: N}}` in a config.",
    )


def is_clutter(name: str) -> bool:
    """Whether a name is of what operating systems and editors leave behind."""
    return bool(_CLUTTER.fullmatch(name))


def is_paperwork(name: str) -> bool:
    """Whether a name is of a README, a licence or the like."""
    return bool(_PAPERWORK.fullmatch(name))


def is_unfinished(name: str) -> bool:
    return name.lower().endswith(_UNFINISHED)


def printable(name: str) -> str:
    """A file's name with the bytes that are not UTF-8 spelled out."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def _walk(folder: Path, limits: Limits) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    paths: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in folders if not is_clutter(name)]
        names[:] = [name for name in names if not is_clutter(name)]
        for path in (Path(parent, name) for name in (*folders, *names)):
            if not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
                raise InputError(
                    "link",
                    f"{printable(str(path.relative_to(folder)))} is a link that leads out of the "
                    "folder, and is not followed. Put the file itself there.",
                )
        paths += [Path(parent, name) for name in names]
        check_limit(folder.name, "files", len(paths), limits)
    return sorted(paths)


def _read(path: Path, limits: Limits, *, pipes: bool = False) -> bytes:
    size = path.stat().st_size
    if not (path.is_file() or (pipes and path.is_fifo())):
        raise InputError("unreadable", f"{printable(path.name)} is not a regular file.")
    check_limit(path.name, "file_mb", size, limits)
    with path.open("rb") as file:
        data = file.read(size if path.is_file() else limits.file_mb * MB + 1)
    check_limit(path.name, "file_mb", len(data), limits)  # A pipe has no size until it is read.
    return data


_MAX_DEPTH = 3
_BROKEN = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, EOFError, OSError),
    *(NotImplementedError, RuntimeError, ValueError, OverflowError),
)


class Unpacker:
    """Unpacks one upload, and counts all of it against the limits, however it is nested."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._bytes = self._files = 0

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
        self._files += 1
        check_limit(name, "files", self._files, self._limits)
        unpacked = io.BytesIO()
        while chunk := stream.read(MB):  # An archive's own word on its size is not trusted.
            self._bytes += len(chunk)
            check_limit(name, "unpacked_mb", self._bytes, self._limits)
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
